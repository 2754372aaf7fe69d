// The cryptography of what arrives in one room. It keeps each author's keys and credentials, so
// that a usual envelope costs one unsealing and one signature. It decides nothing: a Gate does.

import { Recent } from "../core/recent.js";
import { sameBytes } from "./bytes.js";
import { Cipher, hasSmallOrder, keyBytes, verifierOf } from "./crypto.js";
import { clientIdOf } from "./identity.js";
import { everyone } from "./keys.js";
import { readEnvelope, readLetter, writeEnvelope } from "./letter.js";
import { checkCredentials } from "./pass.js";
import { fill } from "./values.js";

/** @import { Verifier } from "./crypto.js" */
/** @import { RoomKeys } from "./keys.js" */
/** @import { Credentials, Letter, Speaker } from "./letter.js" */
/** @import { Feed } from "./values.js" */

const maxAuthors = 4096;
const credentialParts = /** @type {const} */ (["grant", "pass", "seatProof"]);

/**
 * Reports whether a letter has a key or a signature that Go may take and WebCrypto may not.
 * @param {Letter} letter
 */
export function isDisputed({ envelope, body }) {
  const { grant, seatProof } = body;
  return [envelope.device, envelope.signature, grant, grant.subarray(keyBytes), seatProof].some(hasSmallOrder);
}

/** No method rejects, whatever bytes it is given. */
export class Opener {
  #keys;
  /** @type {Recent<string, Cipher>} */
  #ciphers = new Recent(maxAuthors);
  /** @type {Recent<string, Verifier>} */
  #verifiers = new Recent(maxAuthors);
  /** @type {Recent<string, {shown: Uint8Array[], speaker: Promise<Speaker | undefined>}>} */
  #speakers = new Recent(maxAuthors);

  /** @param {RoomKeys} keys */
  constructor(keys) {
    this.#keys = keys;
  }

  /**
   * Unseals an envelope, or gives undefined.
   * @param {Uint8Array} raw
   * @param {string} to A client id, or `everyone`.
   */
  async open(raw, to) {
    const envelope = readEnvelope(raw);
    if (!envelope) return undefined;
    const plain = await this.#cipherOf(envelope).open(envelope.sealed, this.#keys.binding(to));
    return plain && readLetter(envelope, plain, raw);
  }

  /**
   * Seals a compact value again, or gives undefined if it does not fit its feed. That proves
   * nothing: the letter is then checked like any other.
   * @param {Feed} feed
   * @param {bigint} seq
   * @param {Uint8Array} compact
   */
  async expand(feed, seq, compact) {
    const filled = fill(feed, seq, compact);
    if (!filled) return undefined;
    const { device, epoch } = feed;
    const { plain, signature } = filled;
    const nonce = this.#keys.nonceOf(device, epoch, plain);
    const sealed = await this.#cipherOf(feed).seal(nonce, plain, this.#keys.binding(everyone));
    const envelope = { device, epoch, sealed, signature };
    return readLetter(envelope, plain, writeEnvelope(envelope));
  }

  /**
   * Reports whether the device that a letter names has signed it.
   * @param {Letter} letter
   * @param {string} to
   */
  isSigned({ author, envelope }, to) {
    const verify = this.#verifiers.use(author, () => verifierOf(envelope.device));
    return verify(this.#keys.signedBytes(envelope, to), envelope.signature);
  }

  /**
   * Gives who a device is by its credentials, or undefined if they are not its own. The caller
   * knows that it is this device that speaks.
   * @param {string} clientId
   * @param {Uint8Array} device
   * @param {Credentials} credentials
   * @returns {Promise<Speaker | undefined>}
   */
  async speakerOf(clientId, device, credentials) {
    // A room with no owner skips the fields of a seat, as the first release does.
    const shown = credentialParts.slice(0, this.#keys.owner ? undefined : 1).map((part) => credentials[part]);
    if (credentials.grant.length === 0) return shown.some((part) => part.length > 0) ? undefined : { agentId: "" };
    const known = this.#speakers.peek(clientId);
    if (known?.shown.every((part, i) => sameBytes(part, shown[i]))) return this.#speakers.set(clientId, known).speaker;

    const checking = checkCredentials(this.#keys, device, credentials);
    this.#speakers.set(clientId, { shown: shown.map((part) => new Uint8Array(part)), speaker: checking });
    const speaker = await checking;
    // Only true credentials are small enough to keep.
    if (!speaker) this.#speakers.delete(clientId);
    return speaker;
  }

  /**
   * Gives the speaker of a broadcast, or undefined unless all of it is authentic.
   * @param {Letter} letter
   */
  async authenticate(letter) {
    if (!(await this.isSigned(letter, everyone))) return undefined;
    return this.speakerOf(letter.author, letter.envelope.device, letter.body);
  }

  /** @param {{device: Uint8Array, epoch: bigint}} origin */
  #cipherOf({ device, epoch }) {
    return this.#ciphers.use(`${clientIdOf(device)} ${epoch}`, () => new Cipher(this.#keys.sealKey(device, epoch)));
  }
}
