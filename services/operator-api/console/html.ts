import htm from 'htm';
import { type ComponentChildren, h } from 'preact';

export type View = ComponentChildren;

/** Builds elements, never markup: whatever is put in stays text. */
export const html: (parts: TemplateStringsArray, ...values: unknown[]) => View = htm.bind(h);
