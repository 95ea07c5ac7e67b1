// The built-in confirmation again, as plain strings: the cheapest way for a peer to send the same mail.
import { type Order, totalOf } from './shop.ts';

const dates = new Intl.DateTimeFormat('en', { dateStyle: 'long', timeZone: 'UTC' });
const moneyFormats = new Map<string, Intl.NumberFormat>();
const entities: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&#34;', "'": '&#39;' };
const RULE = 'border-top:1px solid #ddd';

function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (character) => entities[character] ?? character);
}

function money(amount: number, currency: string): string {
  let format = moneyFormats.get(currency);
  if (!format) {
    format = new Intl.NumberFormat('en', { style: 'currency', currency });
    moneyFormats.set(currency, format);
  }
  return format.format(amount / 100);
}

export function confirmation(order: Order): { subject: string; text: string; html: string } {
  const { currency, reference = order.id, customer, shippingAddress = [] } = order;
  const date = dates.format();
  const items = order.items.map(({ title, isbn = '', quantity, unitPrice }) => ({
    title,
    isbn,
    each: `${quantity} × ${money(unitPrice, currency)}`,
    sum: money(quantity * unitPrice, currency),
  }));
  const extras = (order.adjustments ?? []).map(({ label, amount }) => ({ label, sum: money(amount, currency) }));
  const subtotal = money(totalOf({ ...order, adjustments: [] }), currency);
  const total = money(totalOf(order), currency);

  const text = `Thank you for your order
Order ${reference} · ${date}

Hello ${customer.name},
We have received your order and are getting it ready.

${items.map(({ title, isbn, each, sum }) => `${title}\n  ISBN ${isbn}\n  ${each}: ${sum}\n`).join('')}
Subtotal: ${subtotal}
${extras.map(({ label, sum }) => `${label}: ${sum}\n`).join('')}Total: ${total}

Delivery address:
${shippingAddress.join('\n')}

Corner Books
`;

  const itemRows = items.map(
    ({ title, isbn, each, sum }) => `<tr valign="top"><td style="padding:10px 12px 10px 0;${RULE}">${escaped(title)}
<div class="m" style="color:#666;font-size:13px">${each} · ISBN&nbsp;${escaped(isbn)}</div></td>
<td align="right" nowrap style="padding:10px 0;${RULE}">${sum}</td></tr>\n`,
  );
  const html = `<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta name="color-scheme" content="light dark">
<style>@media (prefers-color-scheme:dark){body,.p{background:#161514!important}.c{background:#242220!important;color:#eee!important}.m{color:#b5afa6!important}.c td{border-color:#444!important}}</style>
</head><body style="margin:0;background:#f4f1ea">
<table class="p" role="presentation" width="100%" cellpadding="10" bgcolor="#f4f1ea"><tr><td align="center">
<!--[if mso]><table width="560"><tr><td><![endif]-->
<table role="presentation" width="100%" cellspacing="0" cellpadding="24" style="max-width:560px;font:16px/1.5 Arial,sans-serif;word-break:break-word">
<tr><td style="background:#1f5c4d;color:#fff;font-size:20px;border-radius:8px 8px 0 0"><b>Corner Books</b></td></tr>
<tr><td class="c" style="background:#fff;color:#222;border-radius:0 0 8px 8px">
<h1 style="margin:0;font-size:24px;line-height:1.3">Thank you for your order</h1>
<p class="m" style="margin:4px 0 20px;color:#666;font-size:14px">Order ${escaped(reference)} · ${date}</p>
<p>Hello ${escaped(customer.name ?? '')},<br>We have received your order and are getting it ready.</p>
<table width="100%" cellspacing="0" style="font:15px/1.5 Arial,sans-serif">
${itemRows.join('')}<tr><td style="padding-top:10px;${RULE}">Subtotal</td><td align="right" nowrap style="padding-top:10px;${RULE}">${subtotal}</td></tr>
${extras.map(({ label, sum }) => `<tr><td>${escaped(label)}</td><td align="right" nowrap>${sum}</td></tr>\n`).join('')}<tr style="font-size:19px"><td style="padding-top:10px"><b>Total</b></td><td align="right" nowrap style="padding-top:10px"><b>${total}</b></td></tr>
</table>
<p style="margin:24px 0 0"><b>Delivery address</b><br>${shippingAddress.map(escaped).join('<br>')}</p>
</td></tr>
</table>
<!--[if mso]></td></tr></table><![endif]-->
</td></tr></table></body></html>
`;
  return { subject: `Your order ${reference} is confirmed`, text, html };
}
