// Keeps a tab from speaking on the strength of old settings. One that was frozen wakes to timers that
// want to beat at once, and may not have heard yet that the user has turned invisible in another tab.

/** @import { Overlay } from "../port.js" */

/**
 * @typedef {object} Privacy
 * @property {() => Promise<void> | undefined} confirm Nothing if the settings are known to be current.
 *   Otherwise it resolves within a second, once they are.
 * @property {number} tightenings How often they have come to hide more.
 */

/** Neighbors make us send, and a wait is short. The protocol repairs whatever is dropped. */
const MAX_HELD = 1024;

/**
 * Returns an overlay whose sends wait for the settings to be confirmed, and keep their order. If
 * those then hide more, what was made before is dropped, except a bye.
 * @param {Overlay} overlay
 * @param {Privacy} privacy
 * @returns {Overlay}
 */
export function guarded(overlay, privacy) {
  /** @type {(() => void)[]} */
  const held = [];

  /** @param {() => void} send */
  function whenConfirmed(send) {
    if (held.length > 0) return void held.push(send);
    const confirming = privacy.confirm();
    if (!confirming) return send();
    held.push(send);
    confirming.then(() => {
      for (const next of held.splice(0)) next();
    });
  }

  /** @param {() => void} send */
  function unlessOutdated(send) {
    const { tightenings } = privacy;
    if (held.length < MAX_HELD) whenConfirmed(() => privacy.tightenings === tightenings && send());
  }

  return {
    flood: (record) => unlessOutdated(() => overlay.flood(record)),
    tell: (neighbor, payload) => unlessOutdated(() => overlay.tell(neighbor, payload)),
    farewell: (record) => new Promise((resolve) => whenConfirmed(() => resolve(overlay.farewell(record)))),
    listen: (listener) => overlay.listen(listener),
    show: (client, shown) => overlay.show(client, shown),
    sign: (payload, anonymous) => overlay.sign(payload, anonymous),
    verify: (raw) => overlay.verify(raw),
    probe: () => overlay.probe(),
    setLastWords: (payload) => overlay.setLastWords(payload),
    remaining: (seat) => overlay.remaining(seat),
  };
}
