export const EXIT = { refused: 1, usage: 2, unavailable: 3, notFound: 4, notFlowing: 5, interrupted: 130 };

/** Ends a command with a message and one of the codes above. */
export class Exit extends Error {
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}
