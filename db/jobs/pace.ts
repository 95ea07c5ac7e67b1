const FIRST_BATCH = 25;
const LARGEST_BATCH = 1_000;
const BATCHES_A_SECOND = 4;
/** How long a batch of replayed mail should take to leave the queue. A new order waits behind at most one. */
const DRAIN_MS = 400;

type Progress = { perSecond: number; lastBatch: number; sinceBatchMs: number };

export function fullBatch(perSecond: number): number {
  return Math.min(Math.ceil(perSecond / BATCHES_A_SECOND), LARGEST_BATCH);
}

/** Once the last batch has left the queue: as many as the workers took in `DRAIN_MS`, growing at most twofold. */
export function replayBatch({ perSecond, lastBatch, sinceBatchMs }: Progress): number {
  const affordable = lastBatch === 0 ? FIRST_BATCH : lastBatch * Math.min(DRAIN_MS / Math.max(sinceBatchMs, 1), 2);
  return Math.min(Math.ceil(affordable), fullBatch(perSecond));
}

/** Prompt while mail flows, and once a second during a pause or an outage. */
export function lookAgainMs(sinceBatchMs: number): number {
  return Math.min(Math.max(sinceBatchMs / 10, 20), 1_000);
}
