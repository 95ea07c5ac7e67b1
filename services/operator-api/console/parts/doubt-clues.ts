import type { NotificationDetail } from '../../client/types.ts';
import { utc } from '../../client/wording.ts';
import { html, type View } from '../html.ts';
import { Copyable, Facts } from './basics.ts';

/** What to search for in the provider's log. */
export function DoubtClues({ mail }: { mail: Partial<NotificationDetail> }): View {
  const copyable = (text?: string | null): View => text && html`<${Copyable} text=${text} />`;
  const facts = [
    ['Recipient', copyable(mail.recipient)],
    ['Handed over', mail.claimedAt && utc(mail.claimedAt)],
    ['Subject', mail.subject],
    ['Message-ID', copyable(mail.messageId)],
    ['X-Notification-ID', copyable(mail.id)],
    ['What happened', mail.lastError],
  ];
  return html`<${Facts} facts=${facts} />`;
}
