/** Whether a server that a service depends on can be used, and if not, why. The cause holds no secret or address. */
export type Health = { up: boolean; cause?: string };
