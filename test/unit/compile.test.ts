import fc from 'fast-check';
import { Context } from 'liquidjs';
import { expect, test } from 'vitest';
import { parseEvent } from '../../domain/event.ts';
import { compile } from '../../mail/compile.ts';
import { mailFilters } from '../../mail/filters.ts';
import { createLiquid, loadTemplate } from '../../mail/liquid.ts';
import { readLocales } from '../../mail/locales.ts';
import { readTemplateFiles } from '../../mail/template-files.ts';
import { shopOf, viewOf } from '../../mail/view.ts';
import { anyEvent, SEEDED } from './any-order.ts';

const builtIn = readTemplateFiles();
const texts = readLocales(builtIn).get('en');
const language = { locale: 'en', timeZone: 'UTC', texts, filters: mailFilters('en', 'UTC', texts) };

test('every built-in template compiles, and gives what liquidjs gives', () => {
  const engines = { text: createLiquid(builtIn, 'text', language), html: createLiquid(builtIn, 'html', language) };
  const shop = shopOf({ shopName: 'A & B', footer: 'One\n<Two>', timeZone: 'UTC' });
  const property = fc.property(anyEvent, fc.constantFrom('subject', 'text', 'html'), (event, part) => {
    const liquid = engines[part] ?? engines.text;
    const nodes = liquid.parseFileSync(`${event.type}.${part}`);
    const view = viewOf(parseEvent(event, new Date(0)), 'en', shop);
    const context = new Context(view, liquid.options, { sync: true, globals: view });
    expect(compile(liquid, nodes)(context)).toBe(liquid.renderSync(nodes, {}, { globals: view }));
  });
  fc.assert(property, SEEDED);
});

const value = fc.constantFrom(
  ...['a', 'b', 'x', 'a.size', 'a.first', 'a[0]', 'b.k', 'x.k', 'b[x]', 'a.constructor', 'missing', 'shop.name'],
  ...["'<s>'", '0', 'nil', 'false', 'empty', 'blank', '(1..2)'],
);
const filter = fc.constantFrom('', '', ' | upcase', ' | default: b', ' | raw', ' | escape', ' | size', " | map: 'k'");
const output = fc.tuple(value, filter).map((parts) => parts.join(''));
const condition = fc.oneof(
  value,
  fc.tuple(value, fc.constantFrom('==', '>', 'or', 'contains'), value).map((p) => p.join(' ')),
);
const rare = fc.constantFrom(
  ...['{{ forloop.index }}', '{% if b %}{% elsif forloop.last %}.{% endif %}', '{% break %}', '{% cycle 1, 2 %}'],
  ...['{% for x in a offset: continue %}{{ x }}{% endfor %}', "{% render 'part' %}", "{% include 'part', x: 1 %}"],
);
const { template } = fc.letrec((tie) => ({
  template: fc.array(tie('node'), { maxLength: 3 }).map((nodes) => nodes.join('')),
  node: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(' a\n', '<p>', '{%- # note -%}', '{% comment %}{{ a }}{% endcomment %}', "{% include 'part' %}"),
    output.map((text) => `{{ ${text} }}`),
    fc.oneof(
      rare,
      output.map((text) => `{% assign x = ${text} %}`),
      output.map((text) => `{{- ${text} -}}`),
    ),
    fc
      .tuple(fc.constantFrom('if', 'unless'), condition, tie('template'), condition, tie('template'), tie('template'))
      .map(([tag, a, b, c, d, e]) => `{% ${tag} ${a} %}${b}{% elsif ${c} %}${d}{% else %}${e}{% end${tag} %}`),
    fc
      .tuple(value, tie('template'), tie('template'))
      .map(([a, b, c]) => `{% for x in ${a} %}${b}{% else %}${c}{% endfor %}`),
  ),
}));

test('any template gives what liquidjs gives', () => {
  const member = fc.constantFrom('<&>', '', 0, 1.5, null, false, { k: 'v' }, [1, '"']);
  const data = fc.record({ a: fc.array(member, { maxLength: 3 }), b: member, shop: fc.constant({ name: '<S>' }) });
  let compiled = 0;
  const property = fc.property(template, data, fc.constantFrom('html', 'text'), (source, view, format) => {
    const files = [
      { name: 'main.liquid', path: 'main', source },
      { name: 'part.liquid', path: 'part', source: '[{{ x }}]' },
    ];
    const liquid = createLiquid(files, format, language);
    if (compile(liquid, liquid.parse(source))) compiled++;
    expect(loadTemplate(liquid, 'main')(view)).toBe(liquid.parseAndRenderSync(source, {}, { globals: view }));
  });
  fc.assert(property, { ...SEEDED, numRuns: 1000 });
  expect(compiled).toBeGreaterThan(500);
});
