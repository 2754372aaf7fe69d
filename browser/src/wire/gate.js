// Decides which messages this client takes in one room. A broadcast goes through these steps, of
// which the cheap ones come first. Nothing is recorded of it until all of it has proved authentic.
//
//   1. The peer that brought it is a neighbor, or about to be.
//   2. It is not the very envelope that was just taken.
//   3. It unseals. If not, that is a strike against the peer.
//   4. It is another client's, is new, and is within the rates.
//   5. Its signature, grant and seat hold. If not, that is a strike.
//   6. Step 4 still holds, now that all that came before it has been taken.
//   7. Its seat has not ended, and its role may use the tag.

import CRC32 from "crc-32";
import { PresenceError } from "presence-node/peer";
import { Rate } from "../core/rate.js";
import { Recent } from "../core/recent.js";
import { Accounts } from "./accounts.js";
import { unsealBadge } from "./badge.js";
import { toHex } from "./bytes.js";
import { signatureBytes } from "./crypto.js";
import { deviceKeyOf } from "./identity.js";
import { everyone } from "./keys.js";
import { deliveryOf, isReserved, maxEnvelopeBytes, readEnvelope, recordOf } from "./letter.js";
import { isDisputed, Opener } from "./opener.js";
import { Pipeline } from "./pipeline.js";
import { Senders } from "./senders.js";
import { feedOfLetter } from "./values.js";

/** @import { Stamp } from "../core/order.js" */
/** @import { Clock, Delivery, Seat, Signed } from "../port.js" */
/** @import { Self } from "./identity.js" */
/** @import { RoomKeys } from "./keys.js" */
/** @import { Envelope, Letter, Speaker } from "./letter.js" */
/** @import { Refusal, Roll } from "./roll.js" */
/** @import { Sender } from "./senders.js" */
/** @import { Feed } from "./values.js" */

/** How many of the latest broadcasts are known by their fingerprint. A later copy meets the replay window. */
const copiesKept = 1024;

/**
 * A broadcast that has passed every check.
 * @typedef {object} Broadcast
 * @property {Delivery} delivery
 * @property {Stamp} stamp
 * @property {string} via The peer that brought it.
 * @property {boolean} newEpoch It is the first that was heard of its author's epoch.
 * @property {Signed} [record] If it is a presence frame.
 * @property {Feed} [feed] If it is a value.
 */

/**
 * A peer's badge: either a seat that it has proved, which may have ended, or a refusal of this
 * client's, whose removal `Roll.take` has yet to check.
 * @typedef {{agentId: string, seat: Seat, digest: Uint8Array, refusal?: undefined}
 *   | {agentId?: undefined, seat?: undefined, digest?: undefined, refusal: Refusal}} Badge
 */

/**
 * Tells a copy of an envelope without unsealing it. It is remembered only once the author and the
 * signature have been verified, so nobody else can make a broadcast pass for a copy. The checksum
 * is there so that a forgery with a borrowed signature is opened, and counts against its bringer.
 * @param {Envelope} envelope
 * @param {Uint8Array} raw
 */
const fingerprintOf = ({ device, signature }, raw) => toHex(device) + nameOf(signature) + CRC32.buf(raw);

/** @param {Uint8Array} signature */
const nameOf = (signature) => toHex(signature.subarray(0, signatureBytes / 4));

/**
 * @param {Sender} sender
 * @param {string} tag
 */
const rateOf = (sender, tag) => (isReserved(tag) ? sender.reservedRate : sender.appRate);

/** It is also the peers' accounts: tell it of handshakes and links. Peers and clients are ids as text. */
export class Gate extends Accounts {
  /** It rises whenever a client shows up, as a neighbor or with a new grant. */
  membership = 0;

  #keys;
  #roll;
  #clock;
  #accepted;
  #banned;
  #dropped;
  #opener;
  #senders = new Senders();
  #pipeline = new Pipeline();
  /** @type {Recent<string, boolean>} */
  #copies = new Recent(copiesKept);
  /** Spent by all questions of where this client is. */
  #answers = new Rate(50, 500);

  /**
   * @param {object} options
   * @param {RoomKeys} options.keys
   * @param {Pick<Self, "clientId">} options.self
   * @param {Roll} options.roll
   * @param {Pick<Clock, "now">} options.clock
   * @param {(broadcast: Broadcast) => void} options.accepted Gets each once, in order of arrival.
   * @param {(peer: string) => void} options.banned The peer's link in this room must end.
   * @param {(reason: string) => void} [options.dropped] Told of all that is refused.
   */
  constructor({ keys, self, roll, clock, accepted, banned, dropped = () => {} }) {
    super(() => clock.now());
    this.#keys = keys;
    this.clientId = self.clientId;
    this.#roll = roll;
    this.#clock = clock;
    this.#accepted = accepted;
    this.#banned = banned;
    this.#dropped = dropped;
    this.#opener = new Opener(keys);
  }

  /**
   * Takes an envelope from the topic. It resolves once that has been accepted or dropped. Nobody
   * need wait for it, since what a peer has waiting is bounded.
   * @param {Uint8Array} raw
   * @param {string} via
   */
  async receive(raw, via) {
    if (!this.welcomes(via)) return this.#dropped("unwelcome");
    // A neighbor with greater limits may pass one on in good faith.
    if (raw.length > maxEnvelopeBytes) return this.#dropped("too-large");
    const envelope = readEnvelope(raw);
    if (!envelope) return void this.strike(via);
    const fingerprint = fingerprintOf(envelope, raw);
    if (this.#copies.peek(fingerprint)) return this.#dropped("duplicate");
    await this.#check(via, raw.length, envelope.signature, () => this.#opener.open(raw, everyone), { fingerprint });
  }

  /**
   * Unseals a value that has come whole on a link, to learn its feed. It gives undefined if the
   * envelope is no value, and checks no signature: `receiveValue` does.
   * @param {Uint8Array} raw
   */
  async openValue(raw) {
    const letter = await this.#opener.open(raw, everyone);
    const feed = letter && feedOfLetter(letter);
    return letter && feed && { feed, seq: letter.body.seq, content: letter };
  }

  /**
   * As `receive`, for a value from a link.
   * @param {{feed: Feed, seq: bigint, content: Letter | Uint8Array}} value Whole, or compact.
   * @param {string} via
   */
  async receiveValue({ feed, seq, content }, via) {
    if (!this.welcomes(via)) return this.#dropped("unwelcome");
    if ("raw" in content) {
      await this.#check(via, content.raw.length, content.envelope.signature, async () => content, { feed });
    } else {
      await this.#check(via, content.length, content, () => this.#opener.expand(feed, seq, content), { feed });
    }
  }

  /**
   * Takes an envelope from a direct stream, and gives what to say in `Ack.delivered`. A repeat of
   * the latest is acknowledged, and not delivered again. Wait for it before the stream's next.
   * @param {Uint8Array} raw
   * @param {string} peer The other end of the stream.
   * @param {boolean} signed Whether it must be, as the first on its stream.
   * @param {(delivery: Delivery) => boolean} deliver Reports whether it took the message.
   */
  async receiveDirect(raw, peer, signed, deliver) {
    const letter = await this.#opener.open(raw, this.clientId);
    const isPeers = letter?.author === peer && (!signed || (await this.#opener.isSigned(letter, this.clientId)));
    const speaker = isPeers && (await this.#opener.speakerOf(peer, letter.envelope.device, letter.body));
    if (!letter || !speaker || speaker.agentId === "") return this.#refuse("invalid");
    const reason = this.#roll.skips(speaker.seat, letter.body.tag);
    if (reason) return this.#refuse(reason);

    const sender = this.#attribute(peer, speaker);
    const delivery = deliveryOf(letter, speaker, true);
    const { epoch, seq } = delivery;
    const last = sender.lastDirect;
    if (epoch < last.epoch || (epoch === last.epoch && seq <= last.seq)) {
      this.#dropped("duplicate");
      return epoch === last.epoch && seq === last.seq;
    }
    if (!deliver(delivery)) return false;
    sender.lastDirect = { epoch, seq };
    return true;
  }

  /**
   * Checks a presence record that a neighbor passed on, and fails as `invalid`. A record can be old,
   * so it takes no place in a replay window, and its seat may have ended.
   * @param {Uint8Array} raw
   * @returns {Promise<Signed>}
   */
  async verifyRecord(raw) {
    const letter = await this.#opener.open(raw, everyone);
    const speaker = letter && (await this.#opener.authenticate(letter));
    const record = speaker && recordOf(deliveryOf(letter, speaker, false), raw);
    if (!record)
      throw new PresenceError("invalid", "invalid envelope: it is no presence record that its author signed");
    return record;
  }

  /**
   * Gives undefined unless a badge is sealed from that peer to this client, and any seat is its own.
   * @param {Uint8Array} raw
   * @param {string} peer The other end of the connection.
   * @returns {Promise<Badge | undefined>}
   */
  async readBadge(raw, peer) {
    const device = deviceKeyOf(peer);
    const badge = await unsealBadge(this.#keys, peer, this.clientId, raw);
    if (!device || !badge) return undefined;
    if (badge.pass.length === 0) return { refusal: { removal: badge.removal.length > 0 ? badge.removal : undefined } };
    const speaker = await this.#opener.speakerOf(peer, device, badge);
    return speaker?.seat && { agentId: speaker.agentId, seat: speaker.seat, digest: badge.removals };
  }

  /**
   * Scores something invalid against the peer that brought it. Members check before they pass
   * anything on, so an honest one brings none. It reports whether that bans the peer.
   * @param {string} peer
   */
  strike(peer) {
    this.#dropped("invalid");
    const banned = super.strike(peer);
    if (banned) this.#banned(peer);
    return banned;
  }

  /** @param {string} peer */
  linked(peer) {
    super.linked(peer);
    this.membership++;
  }

  /**
   * Returns the greatest seq that has been accepted from a client in an epoch, or 0: of a value,
   * and of any other broadcast.
   * @param {string} clientId
   * @param {bigint} epoch
   */
  latest(clientId, epoch) {
    const sender = this.#senders.get(clientId);
    return sender?.window.epoch === epoch ? { ...sender.latest } : { value: 0n, other: 0n };
  }

  /**
   * Notes that a client has broadcast on an application's tag that is not open.
   * @param {string} clientId
   */
  skip(clientId) {
    const sender = this.#senders.get(clientId);
    if (sender) sender.skippedAt = this.#clock.now();
  }

  /**
   * Returns the time from which all that a client has broadcast on the open tags should arrive.
   * @param {string} clientId
   */
  listeningSince(clientId) {
    return Math.max(this.linkedSince, this.#senders.get(clientId)?.skippedAt ?? -Infinity);
  }

  /**
   * Returns those of an agent's clients that seem reachable, the latest heard first.
   * @param {string} agentId
   * @param {number} limit
   */
  clientsOf(agentId, limit) {
    const found = this.#senders.entries().filter(([, sender]) => sender.agentId === agentId && !sender.unreachable);
    return found.slice(0, limit).map(([clientId]) => clientId);
  }

  /**
   * Leaves a client out of `clientsOf` until it is heard again.
   * @param {string} clientId
   */
  unreachable(clientId) {
    const sender = this.#senders.get(clientId);
    if (sender) sender.unreachable = true;
  }

  /**
   * Reports whether to answer a client's question of where this one is. One asker cannot use up
   * the answers.
   * @param {string} asker
   */
  mayAnswer(asker) {
    const now = this.#clock.now();
    return (this.#senders.get(asker)?.asks.spend(now) && this.#answers.spend(now)) || this.#refuse("find-limit");
  }

  /**
   * Takes steps 1 to 5. Envelopes with one signature take turns, so a copy of one that is being
   * checked costs nothing, and a forgery that came first does not stand in for the real one.
   * @param {string} via
   * @param {number} bytes
   * @param {Uint8Array} signature
   * @param {() => Promise<Letter | undefined>} open
   * @param {{fingerprint?: string, feed?: Feed}} known
   */
  async #check(via, bytes, signature, open, { fingerprint, feed }) {
    const check = async () => {
      if (!this.welcomes(via)) return "unwelcome";
      if (fingerprint && this.#copies.peek(fingerprint)) return "duplicate";
      const letter = await open();
      if (!letter) return "invalid";
      const objection = this.#objectionTo(letter);
      if (objection) return objection;
      if (!this.#senders.get(letter.author) && !this.mayIntroduce(via)) return "new-client-rate";
      // A Go neighbor may have taken it, so it is refused without blame.
      if (isDisputed(letter)) return "small-order";
      const speaker = await this.#opener.authenticate(letter);
      return speaker ? { letter, speaker } : "invalid";
    };
    const done = this.#pipeline.add(via, bytes, nameOf(signature), check, (outcome) => {
      if (outcome === "invalid") this.strike(via);
      else if (typeof outcome === "string") this.#dropped(outcome);
      else this.#accept(outcome.letter, outcome.speaker, via, feed ?? feedOfLetter(outcome.letter), fingerprint);
    });
    if (done) await done;
    else this.#dropped("backlog");
  }

  /** @param {Letter} letter */
  #objectionTo({ author, envelope, body }) {
    if (author === this.clientId) return "duplicate";
    const sender = this.#senders.get(author);
    if (!sender) return "";
    if (!sender.window.isFresh(envelope.epoch, body.seq)) return "duplicate";
    return rateOf(sender, body.tag).wait(this.#clock.now()) > 0 ? "rate" : "";
  }

  /**
   * Takes steps 6 and 7. One that is skipped is recorded too, so that its copies cost little.
   * @param {Letter} letter
   * @param {Speaker} speaker
   * @param {string} via
   * @param {Feed | undefined} feed
   */
  #accept(letter, speaker, via, feed, fingerprint = fingerprintOf(letter.envelope, letter.raw)) {
    const objection = this.#objectionTo(letter);
    if (objection) return this.#dropped(objection);
    const { epoch } = letter.envelope;
    const { seq, tag, stamp } = letter.body;
    const sender = this.#attribute(letter.author, speaker);
    const newEpoch = epoch > sender.window.epoch;
    const kind = feed ? "value" : "other";
    if (newEpoch) sender.latest = { value: 0n, other: 0n };
    if (seq > sender.latest[kind]) sender.latest[kind] = seq;
    sender.window.mark(epoch, seq);
    rateOf(sender, tag).owe(this.#clock.now());
    this.#copies.set(fingerprint, true);

    const reason = this.#roll.skips(speaker.seat, tag);
    if (reason) {
      sender.unreachable = true;
      return this.#dropped(reason);
    }
    const delivery = deliveryOf(letter, speaker, false);
    this.#accepted({ delivery, stamp, via, newEpoch, feed, record: recordOf(delivery, letter.raw) });
  }

  /**
   * Records that a client has been heard, and whose it is.
   * @param {string} clientId
   * @param {Speaker} speaker
   */
  #attribute(clientId, { agentId }) {
    const sender = this.#senders.heard(this.#clock.now(), clientId);
    sender.unreachable = false;
    if (agentId && agentId !== sender.agentId) {
      sender.agentId = agentId;
      this.membership++;
    }
    return sender;
  }

  /** @param {string} reason */
  #refuse(reason) {
    this.#dropped(reason);
    return false;
  }
}
