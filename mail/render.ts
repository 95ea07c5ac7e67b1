import { type EventType, eventTypes, type OrderEvent } from '../domain/event.ts';
import { exampleEvent } from '../domain/samples.ts';
import { mailFilters } from './filters.ts';
import { checkTemplate, createLiquid, type Language, loadTemplate } from './liquid.ts';
import { FALLBACK_LOCALE, fallbacksOf, readLocales } from './locales.ts';
import { readTemplateFiles, type TemplateFile } from './template-files.ts';
import { type Look, type Shop, shopOf, viewOf } from './view.ts';

// biome-ignore lint/performance/noBarrelFile: callers of createRenderer need the error that it throws.
export { TemplateError } from './template-files.ts';
export type { Look };

export interface RenderedMail {
  subject: string;
  text: string;
  html: string;
}

export type Renderer = (event: OrderEvent) => RenderedMail;

/** Reads, checks and tries every template in every locale. Throws `TemplateError` if one is broken. */
export function createRenderer(look: Look): Renderer {
  const files = readTemplateFiles(look.templatesDir);
  const shop = shopOf(look);
  const renderers = new Map<string, Renderer>();
  for (const [tag, texts] of readLocales(files)) {
    const locale = new Intl.Locale(tag).toString();
    const filters = mailFilters(locale, look.timeZone, texts);
    renderers.set(tag, createLocalRenderer(files, { locale, timeZone: look.timeZone, texts, filters }, shop));
  }
  return (event) => {
    const wanted = event.order.customer.locale ?? FALLBACK_LOCALE;
    const tag = renderers.has(wanted) ? wanted : fallbacksOf(wanted).find((fallback) => renderers.has(fallback));
    return (renderers.get(tag as string) as Renderer)(event);
  };
}

/** The tags of the locales in which mail can be written. */
export function localesOf(look: Look): string[] {
  return [...readLocales(readTemplateFiles(look.templatesDir)).keys()];
}

function createLocalRenderer(files: TemplateFile[], language: Language, shop: Shop): Renderer {
  const plain = createLiquid(files, 'text', language);
  const markup = createLiquid(files, 'html', language);
  // Every other locale has at least the texts of this one.
  if (language.locale === FALLBACK_LOCALE) {
    for (const { name } of files) if (name.endsWith('.liquid')) checkTemplate(plain, name, language);
  }

  const rendererOf = (type: EventType): Renderer => {
    const subject = loadTemplate(plain, `${type}.subject`);
    const text = loadTemplate(plain, `${type}.text`);
    const html = loadTemplate(markup, `${type}.html`);
    return (event) => {
      const view = viewOf(event, language.locale, shop);
      return {
        subject: subject(view)
          .replace(/\s*\n\s*/g, ' ')
          .trim(),
        text: text(view),
        html: html(view),
      };
    };
  };
  const renderers = Object.fromEntries(eventTypes.map((type) => [type, rendererOf(type)])) as Record<
    EventType,
    Renderer
  >;
  for (const type of eventTypes) renderers[type](exampleEvent(type));
  return (event) => renderers[event.type](event);
}
