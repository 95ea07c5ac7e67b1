const SHUTDOWN_MS = 30_000;

/**
 * Stops what is `starting` on SIGTERM or SIGINT, even if the signal comes during the start, and exits. The stop gets
 * 30 s, and `extraMs` more for mail whose reply is outstanding.
 */
export async function runUntilSignal(starting: Promise<{ stop: () => Promise<unknown> }>, extraMs = 0): Promise<void> {
  let signalledAt: number | undefined;
  const onSignal = async (signal: NodeJS.Signals): Promise<void> => {
    if (signalledAt !== undefined) {
      // npm passes Ctrl-C on, so one key press can arrive twice. Only a later one means "now".
      if (signal === 'SIGINT' && performance.now() - signalledAt > 1_000) process.exit(130);
      return;
    }
    signalledAt = performance.now();
    setTimeout(() => process.exit(1), SHUTDOWN_MS + extraMs);
    await (await starting).stop();
    process.exit(0);
  };
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  await starting;
}
