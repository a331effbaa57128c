// A number that a double would change keeps its digits, on the way in and on the way out.

const exact = /** @type {{rawJSON(text: string): object, isRawJSON?(value: unknown): boolean}} */ (/** @type {unknown} */ (JSON));

/**
 * JSON.stringify writes the result back with the same numbers.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  return JSON.parse(text, (_key, value, /** @type {{source: string} | undefined} */ context = undefined) => {
    if (typeof value !== "number") return value;
    if (context) return String(value) === context.source ? value : exact.rawJSON(context.source);
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) throw new Error("This browser would round a large number here. Update the browser.");
    return value;
  });
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !exact.isRawJSON?.(value);

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
