import { percentile } from './report.ts';

/** Runs `action` on one input after another, and sums up how many milliseconds each took. */
export async function timeEach<Input>(
  inputs: Input[],
  action: (input: Input) => Promise<unknown>,
): Promise<{ p50: number; p99: number }> {
  const times: number[] = [];
  for (const input of inputs) {
    const began = performance.now();
    await action(input);
    times.push(performance.now() - began);
  }
  return { p50: percentile(times, 50), p99: percentile(times, 99) };
}
