// What play.ts uses of Node.
declare const process: { argv: string[] };
declare module "node:assert" {
  export function deepStrictEqual<T>(actual: T, expected: NoInfer<T>): void;
}
