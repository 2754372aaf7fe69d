import { PresenceError } from "./error.js";

/** @import { Access } from "./access.js" */
/** @import { Listeners } from "./listeners.js" */
/** @import { Progress, TransferOptions } from "./types.js" */

let lastCallId = 0;

/**
 * Throws if the options of a call are unusable, or its signal has already fired.
 * @param {TransferOptions} options
 */
export function checkTransfer({ signal, onProgress }) {
  if (signal && typeof signal.addEventListener !== "function") {
    throw new PresenceError("invalid", "invalid signal: want an AbortSignal, such as controller.signal");
  }
  if (onProgress && typeof onProgress !== "function") {
    throw new PresenceError("invalid", "invalid onProgress: want a function");
  }
  if (signal?.aborted) throw cancelled();
}

/**
 * Makes a call to one recipient, which reports its progress and can be given up. Giving up rejects
 * at once, since the node may first have to read the rest of a large payload.
 * @param {Access} rpc
 * @param {string} method
 * @param {object} params
 * @param {TransferOptions} options
 * @param {Listeners<[PresenceError]>} [abandoned] Also gives it up.
 * @returns {Promise<any>}
 */
export async function transfer(rpc, method, params, { signal, onProgress }, abandoned) {
  checkTransfer({ signal });
  if (!signal && !onProgress && !abandoned) return rpc.once(method, params);
  const callId = rpc.legacy ? undefined : String(++lastCallId);
  /** @type {((() => void) | undefined)[]} */
  const cleanups = [];
  return new Promise((resolve, reject) => {
    /** @param {PresenceError} error */
    const giveUp = (error) => {
      reject(error);
      if (callId) rpc.tell("channel.cancel", { callId });
    };
    const abort = () => giveUp(cancelled());
    signal?.addEventListener("abort", abort);
    cleanups.push(() => signal?.removeEventListener("abort", abort), abandoned?.add(giveUp));
    if (callId && onProgress) cleanups.push(followProgress(rpc, callId, onProgress));
    rpc.once(method, { ...params, callId }).then(resolve, reject);
  }).finally(() => {
    for (const cleanup of cleanups) cleanup?.();
  });
}

/** @type {(rpc: Access, callId: string, callback: (progress: Progress) => void) => () => void} */
function followProgress(rpc, callId, callback) {
  return rpc.onNotification((method, params) => {
    if (method !== "channel.progress" || params.callId !== callId) return;
    callback({ direction: params.direction, done: params.done, total: params.total });
  });
}

const cancelled = () => new PresenceError("cancelled", "the call was cancelled");
