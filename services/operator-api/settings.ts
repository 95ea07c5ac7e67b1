import { z } from 'zod';
import { lookSettings } from '../../runtime/look-settings.ts';
import { apiKey, commaList, coreSettings } from '../../runtime/settings.ts';

const namedKey = z
  .string()
  .regex(/^[^:]+:/, 'must look like name:key,name:key')
  .transform((text) => ({
    name: text.slice(0, text.indexOf(':')).trim(),
    key: text.slice(text.indexOf(':') + 1).trim(),
  }))
  .pipe(z.object({ name: z.string(), key: apiKey }));

export const operatorApiSettings = {
  ...coreSettings(3001),
  ...lookSettings,
  OPERATOR_API_KEYS: commaList(namedKey),
  SUPPORT_API_KEYS: commaList(namedKey).default([]),
};

export type OperatorApiSettings = z.output<z.ZodObject<typeof operatorApiSettings>>;
