/** A well-formed request that what is stored does not allow. */
export class Refusal extends Error {
  readonly kind: 'not_found' | 'wrong_state' | 'unprocessable';

  constructor(kind: Refusal['kind'], message: string) {
    super(message);
    this.kind = kind;
  }
}
