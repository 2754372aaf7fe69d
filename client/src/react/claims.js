import { useMemo } from "react";
import { useProvided } from "./provider.js";
import { combined, useStore } from "./store.js";

/** @import { Peer } from "../types.js" */
/** @import { IsEqual } from "./store.js" */

/**
 * @template [Custom=Record<string, unknown>]
 * @typedef {object} ClaimStatus
 * @property {boolean} held Whether this window holds the lease now.
 * @property {Peer<Custom> | null} holder The client that holds it, which may be this one.
 * @property {Error | null} error Why it could not be asked for.
 */

/**
 * Asks for the lease on a key while the component is mounted, and not for null. Components that
 * name one key share one claim.
 * @template [Custom=Record<string, unknown>]
 * @template [T=ClaimStatus<Custom>]
 * @param {string | null} key
 * @param {(claim: ClaimStatus<Custom>) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export function useClaim(key, selector, isEqual) {
  const { room } = useProvided().session;
  const store = useMemo(() => {
    const claim = room.child(["claim", key], {
      view: { held: false },
      async open(joined, { show, defer }) {
        if (key !== null) defer((await joined.claim(key, (held) => show({ held }))).release);
      },
    });
    return combined(claim, room, ({ held, error }, { value }) => {
      const holder = /** @type {Peer<any> | null} */ ((key !== null && value?.holder(key)) || null);
      return { held, holder, error };
    });
  }, [room, key]);
  return useStore(store, (status) => status, selector, isEqual);
}
