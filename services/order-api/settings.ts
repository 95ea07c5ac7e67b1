import type { z } from 'zod';
import { orderKeySettings } from '../../runtime/keys.ts';
import { coreSettings } from '../../runtime/settings.ts';

export const orderApiSettings = { ...coreSettings(3000), ...orderKeySettings };

export type OrderApiSettings = z.output<z.ZodObject<typeof orderApiSettings>>;
