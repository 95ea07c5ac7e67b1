import type { z } from 'zod';
import { apiKey, commaList, coreSettings } from '../../runtime/settings.ts';

export const orderApiSettings = { ...coreSettings(3000), ORDER_API_KEYS: commaList(apiKey) };

export type OrderApiSettings = z.output<z.ZodObject<typeof orderApiSettings>>;
