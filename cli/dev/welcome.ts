import { LOOPBACK } from './ports.ts';

export interface Running {
  ports: { api: number; operator: number };
  inboxUrl: string;
  orderKeys: string;
  operatorKeys: string;
  data: string;
}

const ORDER = {
  reference: 'A-1042',
  customer: { email: 'ada@example.com', name: 'Ada Lovelace' },
  currency: 'EUR',
  items: [{ title: 'Middlemarch', quantity: 2, unitPrice: 1250 }],
};

const firstOf = (list: string): string => /[^,\s][^,]*/.exec(list)?.[0].trim() ?? '';
const quoted = (word: string): string => (/^[\w:/.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** What `dev` prints when everything is up. */
export function welcome({ ports, inboxUrl, orderKeys, operatorKeys, data }: Running): string {
  const [api, operator] = [`http://${LOOPBACK}:${ports.api}`, `http://${LOOPBACK}:${ports.operator}`];
  const orderKey = firstOf(orderKeys);
  const operatorKey = firstOf(operatorKeys).replace(/^[^:]*:\s*/, '');
  const curl = [
    `curl ${api}/v1/orders`,
    `-H ${quoted(`Authorization: Bearer ${orderKey}`)}`,
    `-H 'Content-Type: application/json' -H "Idempotency-Key: $(date +%s%N)"`,
    `-d ${quoted(JSON.stringify(ORDER))}`,
  ];
  return `
Ready. Ctrl-C stops it; the data stays in ${data}

  Inbox         ${inboxUrl}
  API docs      ${api}/docs
  Console       ${operator}/  (its API: ${operator}/docs)

  Order key     ${orderKey}
  Operator key  ${operatorKey}

For the operator's commands, such as "npx bookstore status":

  export OPERATOR_URL=${operator} OPERATOR_KEY=${quoted(operatorKey)}

Place an order, and watch its mail arrive in the inbox:

  ${curl.join(' ')}
`;
}
