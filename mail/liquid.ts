import { Context, Liquid, LiquidError, Output, type Template, TypeGuards, toValueSync } from 'liquidjs';
import { compile } from './compile.ts';
import { escapeHtml, type Filters, htmlFilters } from './filters.ts';
import type { Texts } from './locales.ts';
import { TemplateError, type TemplateFile } from './template-files.ts';

export type Format = 'html' | 'text';

export interface Language {
  locale: string;
  timeZone: string;
  texts: Texts;
  filters: Filters;
}

const LINK_ATTRIBUTE = /(\b(?:href|src)\s*=\s*["']?\s*\{\{.*?)(-?\}\})/gis;

/** A Liquid engine that sees only the given files. Of two with the same name, it sees the later. */
export function createLiquid(files: TemplateFile[], format: Format, language: Language): Liquid {
  const paths = new Map(files.map(({ name, path }) => [name, path]));
  const sources = new Map(files.map(({ path, source }) => [path, format === 'html' ? guardLinks(source) : source]));
  const existsSync = (path: string): boolean => sources.has(path);
  const readFileSync = (path: string): string => sources.get(path) ?? '';
  const liquid = new Liquid({
    fs: {
      resolve: (_folder, name) => paths.get(name) ?? paths.get(`${name}.liquid`) ?? name,
      existsSync,
      readFileSync,
      exists: async (path) => existsSync(path),
      readFile: async (path) => readFileSync(path),
    },
    relativeReference: false,
    cache: true,
    strictFilters: true,
    outputEscape: format === 'html' ? escapeHtml : undefined,
    locale: language.locale,
    timezoneOffset: language.timeZone,
  });
  const filters = { ...language.filters, ...(format === 'html' && htmlFilters) };
  for (const [name, filter] of Object.entries(filters)) liquid.registerFilter(name, filter);
  return liquid;
}

/** Puts the `link` filter on every output that starts an address, so that no template has to remember it. */
function guardLinks(source: string): string {
  return source.replace(LINK_ATTRIBUTE, '$1 | link $2');
}

/** Finds the faults that need no order to show, in every branch: syntax, filters, partials and texts. */
export function checkTemplate(liquid: Liquid, name: string, { texts }: Language): void {
  const check = (node: Template): void => {
    const fault = (message: string): TemplateError =>
      new TemplateError(node.token.file ?? name, node.token.getPosition()[0], message);
    if (node instanceof Output && node.value.filters[0]?.name === 't') {
      const [key] = node.value.initial.postfix;
      if (TypeGuards.isQuotedToken(key) && !texts.has(key.content))
        throw fault(`no locale has the text "${key.content}"`);
    }
    if (!node.children) return;
    try {
      toValueSync(node.children(true, true));
    } catch (error) {
      throw LiquidError.is(error) ? error : fault(`there is no template ${node.partialScope?.()?.name}`);
    }
    toValueSync(node.children(false, true)).forEach(check);
  };
  locating(() => liquid.parseFileSync(name).forEach(check));
}

/** The template as a function, which throws `TemplateError`. */
export function loadTemplate(liquid: Liquid, name: string): (view: object) => string {
  const nodes = liquid.parseFileSync(name);
  // As globals, the view also reaches the partials of `render`, which have a scope of their own.
  const interpreted = (view: object): string => locating(() => liquid.renderSync(nodes, {}, { globals: view }));
  const compiled = compile(liquid, nodes);
  if (!compiled) return interpreted;
  return (view) => {
    try {
      return compiled(new Context(view, liquid.options, { sync: true, globals: view }, { liquid }));
    } catch {
      // liquidjs fails in the same way, and knows where.
      return interpreted(view);
    }
  };
}

function locating<Result>(run: () => Result): Result {
  try {
    return run();
  } catch (error) {
    if (!LiquidError.is(error)) throw error;
    const fault = error.message.replace(/(, file:.*)?, line:\d+, col:\d+$/s, '');
    throw new TemplateError(error.token.file ?? 'template', error.token.getPosition()[0], fault);
  }
}
