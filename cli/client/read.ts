import { path } from '../../services/operator-api/client/client.ts';
import { search } from '../../services/operator-api/client/search.ts';
import type { AuditEntry, Group, NotificationDetail, Preview } from '../../services/operator-api/client/types.ts';
import {
  age,
  auditDetail,
  detailOf,
  number,
  reasonWords,
  stepOf,
  utc,
} from '../../services/operator-api/client/wording.ts';
import { EXIT, Exit } from './exit.ts';
import { type Period, withTimes } from './input.ts';
import { linesOf, notificationLayout, type Paging, printList } from './listing.ts';
import type { Session } from './session.ts';
import { inertLines, table } from './text.ts';

export async function find(session: Session, text: string | undefined, options: Paging & Period): Promise<void> {
  if (text?.trim() === '') throw new Exit(EXIT.usage, 'The text to find is empty. Leave it out to list all mail.');
  const { limit, all, ...filter } = withTimes(options);
  const found = await printList(
    session,
    { limit, all },
    (page) => search(session.client, text ?? '', { ...filter, ...page }),
    notificationLayout,
  );
  if (found === 0) process.exitCode = EXIT.notFound;
}

export async function list(session: Session, options: Paging & Period): Promise<void> {
  const { limit, all, ...filter } = withTimes(options);
  await printList(
    session,
    { limit, all },
    (page) => session.client.get('/dead-letters', { ...filter, ...page }),
    notificationLayout,
  );
}

export async function groups({ client, print }: Session): Promise<void> {
  const answer = await client.get<{ items: Group[] }>('/dead-letters/groups');
  print(answer, () =>
    linesOf(answer.items, {
      head: ['GROUP', 'MAILS', 'REASON', 'OLDEST', 'EXAMPLE'],
      row: ({ group, count, reason, oldestAt, sample }) => [group, number(count), reason, age(oldestAt), sample],
      empty: 'The work list is empty.',
    }),
  );
}

export async function audit(session: Session, paging: Paging): Promise<void> {
  await printList<AuditEntry>(session, paging, (page) => session.client.get('/audit', page), {
    head: ['TIME', 'WHO', 'ACTION', 'TARGET', 'DETAIL'],
    row: ({ at, actor, action, target, detail }) => [utc(at), actor, action, target, auditDetail(detail)],
    empty: 'Nobody has acted yet.',
  });
}

export async function show({ client, print }: Session, id: string, options: { mail?: boolean }): Promise<void> {
  const mail = await client.get<NotificationDetail>(path`/notifications/${id}`);
  const preview = options.mail ? await client.get<Preview>(path`/notifications/${id}/preview`) : undefined;
  const facts = [
    ['Id', mail.id],
    ['State', mail.reason && mail.reason !== mail.state ? `${mail.state} (${mail.reason})` : mail.state],
    ['Recipient', mail.recipient],
    ['Subject', mail.subject ?? preview?.subject],
    ['Order', mail.orderId],
    ['Reference', mail.reference],
    ['Message-ID', mail.messageId],
    ['Attempts', mail.attempts],
    ['Next attempt', mail.nextAttemptAt && utc(mail.nextAttemptAt)],
    ['Group', mail.group],
    ['Reply', mail.smtpResponse ?? mail.lastError],
    ['What to do', mail.reason && reasonWords[mail.reason].advice],
    ['Its bytes', mail.rawBase64 && 'Add --json, and decode rawBase64.'],
  ];
  print({ ...mail, preview }, () => [
    ...table(facts.filter(([, value]) => value !== null && value !== undefined)),
    '',
    ...table(mail.history.map((entry) => [utc(entry.at), stepOf(entry), detailOf(entry) ?? ''])),
    // The bar keeps a customer's lines from passing for the command's own.
    ...(preview ? ['', ...inertLines(preview.text).map((line) => `| ${line}`)] : []),
  ]);
}
