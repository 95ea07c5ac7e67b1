export const states = ['queued', 'sending', 'retrying', 'sent', 'dead', 'in_doubt', 'discarded'] as const;
export type State = (typeof states)[number];
export type UnsentState = Exclude<State, 'sent'>;

/** Why a notification is on the work list. */
export const reasons = [
  'invalid_message',
  'render_failed',
  'rejected',
  'retries_exhausted',
  'delivery_limit',
  'in_doubt',
] as const;
export type Reason = (typeof reasons)[number];

/** What follows when a claim ends with no reply recorded. */
export type DoubtPolicy = 'hold' | 'resend' | 'deduplicate';

/** Where a try that did not end in `250` leaves its notification. */
export type Verdict = {
  state: 'queued' | 'retrying' | 'dead' | 'in_doubt';
  spendsAttempt: boolean;
  reason?: Reason;
  error?: string;
  delayMs?: number;
  /** Set when the mail goes out again although it may have arrived. That happens once. */
  resentAs?: Exclude<DoubtPolicy, 'hold'>;
};

export function doubtVerdict(policy: DoubtPolicy, error: string): Verdict {
  return policy === 'hold'
    ? { state: 'in_doubt', reason: 'in_doubt', spendsAttempt: true, error }
    : { state: 'queued', resentAs: policy, spendsAttempt: true, error };
}

/** The states from which an operator may take each action. */
export const actionStates = {
  replay: ['dead', 'in_doubt', 'discarded', 'retrying'],
  discard: ['dead', 'in_doubt', 'queued', 'retrying'],
  'mark-sent': ['dead', 'in_doubt'],
} as const satisfies Record<string, readonly UnsentState[]>;
export type Action = keyof typeof actionStates;
