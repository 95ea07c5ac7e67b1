import type { z } from 'zod';
import { operatorKeySettings } from '../../runtime/keys.ts';
import { lookSettings } from '../../runtime/look-settings.ts';
import { coreSettings } from '../../runtime/settings.ts';

export const operatorApiSettings = {
  ...coreSettings(3001),
  ...lookSettings,
  ...operatorKeySettings,
};

export type OperatorApiSettings = z.output<z.ZodObject<typeof operatorApiSettings>>;
