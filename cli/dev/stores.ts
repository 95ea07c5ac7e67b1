import { type PostgresOptions, startPostgres } from './postgres.ts';
import { type RabbitMq, type RabbitMqOptions, startRabbitMq } from './rabbitmq.ts';
import type { Server } from './server.ts';

export interface PrivateStores {
  postgres: Server | undefined;
  rabbitmq: RabbitMq | undefined;
  stop(): Promise<void>;
}

/** Starts side by side the servers that are given options. If one fails, neither is left running. */
export async function startStores(options: {
  postgres?: PostgresOptions;
  rabbitmq?: RabbitMqOptions;
}): Promise<PrivateStores> {
  const starts = [
    options.postgres && startPostgres(options.postgres),
    options.rabbitmq && startRabbitMq(options.rabbitmq),
  ] as const;
  const results = await Promise.allSettled(starts);
  const stop = async (): Promise<void> => {
    await Promise.all(results.map((result) => result.status === 'fulfilled' && result.value?.stop()));
  };
  if (results.some((result) => result.status === 'rejected')) await stop();
  const [postgres, rabbitmq] = await Promise.all(starts);
  return { postgres, rabbitmq, stop };
}
