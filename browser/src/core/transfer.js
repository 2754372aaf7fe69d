// How a large payload moves, and whether there is room for it. This is pure: see "Pacing" in
// docs/protocol-calls.md.

/** The size of the largest payload that travels in one frame. */
export const WHOLE_BYTES = 64 << 10;

const SMALLEST_PIECE = 8 << 10;
const LARGEST_PIECE = 256 << 10;
/** Some pieces of a window travel while others are acknowledged. */
const PIECES_PER_WINDOW = 4;

const SMALLEST_WINDOW = 2 * SMALLEST_PIECE;
const FIRST_WINDOW = 4 * SMALLEST_PIECE;
const LARGEST_WINDOW = 8 << 20;
/** How much the pieces may add to the round trip of a connection. */
const TOLERABLE_DELAY = 100;

/**
 * Limits the pieces that are on their way over one connection. Flow control alone would let them
 * fill its buffers, and presence would wait behind seconds of them. So the window doubles with
 * each round trip while they are acknowledged promptly, and halves while they are not.
 */
export class Window {
  size = FIRST_WINDOW;
  inFlight = 0;
  #quickest = Infinity;

  /**
   * Returns the size of a payload's next piece, or 0 if it must wait. A payload with none on its
   * way never waits, so one that has stalled holds up no other.
   * @param {number} left
   * @param {boolean} hasSomeOnTheirWay
   */
  take(left, hasSomeOnTheirWay) {
    const share = Math.max(Math.floor(this.size / PIECES_PER_WINDOW), SMALLEST_PIECE);
    let piece = Math.min(share, LARGEST_PIECE, left);
    if (this.inFlight + piece > this.size) {
      piece = hasSomeOnTheirWay ? 0 : Math.min(piece, SMALLEST_PIECE);
    }
    this.inFlight += piece;
    return piece;
  }

  /**
   * @param {number} piece
   * @param {number} roundTrip From taking it to its acknowledgement.
   */
  arrived(piece, roundTrip) {
    this.#quickest = Math.min(this.#quickest, roundTrip);
    const holdsThemBack = 2 * this.inFlight >= this.size;
    if (roundTrip > this.#quickest + TOLERABLE_DELAY) {
      this.size = Math.max(this.size - piece / 2, SMALLEST_WINDOW);
    } else if (holdsThemBack) {
      this.size = Math.min(this.size + piece, LARGEST_WINDOW);
    }
    this.inFlight -= piece;
  }
}

/** The sender's account of one payload's pieces. */
export class Flight {
  /** How many bytes have been acknowledged. */
  done = 0;
  #left;
  #window;
  /** @type {{size: number, takenAt: number}[]} Oldest first. */
  #onTheirWay = [];

  /**
   * @param {number} size
   * @param {Window} window
   */
  constructor(size, window) {
    this.#left = size;
    this.#window = window;
  }

  /**
   * Returns the size of the next piece, or 0 if there is none or it must wait for one to arrive.
   * @param {number} now
   */
  take(now) {
    const size = this.#window.take(this.#left, this.#onTheirWay.length > 0);
    if (size > 0) this.#onTheirWay.push({ size, takenAt: now });
    this.#left -= size;
    return size;
  }

  /**
   * Takes the receiver's word that it has so many bytes, and reports whether that is just the next
   * piece more.
   * @param {number} now
   * @param {number} done
   */
  arrived(now, done) {
    const piece = this.#onTheirWay[0];
    if (!piece || done !== this.done + piece.size) return false;
    this.#onTheirWay.shift();
    this.done = done;
    this.#window.arrived(piece.size, now - piece.takenAt);
    return true;
  }

  /** Leaves the window to other payloads. */
  abandon() {
    for (const { size } of this.#onTheirWay.splice(0)) this.#window.inFlight -= size;
    this.#left = 0;
  }
}

/**
 * Reports whether a frame may give that size for a payload, of which it has so many bytes itself.
 * @param {number} size
 * @param {number} inFrame
 */
export const isSize = (size, inFrame) => size < 2 ** 31 && inFrame === (size > WHOLE_BYTES ? 0 : size);

/**
 * Reports whether a piece may have that size. A tiny one would cost the receiver more than its sender.
 * @param {number} size
 * @param {number} left
 */
export const isPiece = (size, left) => size >= Math.min(SMALLEST_PIECE, left) && size <= Math.min(LARGEST_PIECE, left);
