// Ranks and the numbers of claims are logical clocks that travel in JSON.

/** The last integer that every JSON reader holds exactly. */
export const MAX_COUNTER = Number.MAX_SAFE_INTEGER;

/** @param {number} counter */
export const above = (counter) => Math.min(counter + 1, MAX_COUNTER);
