// Says when a link takes a frame of feeds. Until then its values wait where newer ones replace
// them, so a slow link gets fewer values and not older ones.

import { Rate } from "../rate.js";

/** A frame takes no more at this size: what is in it cannot be replaced, and presence waits behind it. */
export const frameBytes = 2 << 10;
/** So many bytes count as one more frame, in the rate at which a Go node reads a link. */
const bytesPerFrame = 4 << 10;

// A stream can buffer many seconds of a slow line. So after each window of values a ping asks for a
// receipt, and one more window goes before that has come. A receipt that takes `lateReceiptMs` and
// two round trips halves the window, and a prompt one doubles it if values had to wait.
const leastWindow = 1 << 10;
const firstWindow = 4 << 10;
const mostWindow = 256 << 10;
const lateReceiptMs = 200;
const lostReceiptMs = 5000;

export class Pace {
  /** A Go node reads 1,000 frames a second. Beyond this share of them, values share frames. */
  #frames = new Rate(800, 16);
  #window = firstWindow;
  /** The bytes since a receipt was last asked for. */
  #unreceipted = 0;
  #askedAt = -Infinity;
  #leastRoundTripMs = Infinity;

  /** How many bytes the next frame may take. */
  get room() {
    return Math.min(this.#window - this.#unreceipted, frameBytes);
  }

  /** When the receipt that was asked for is waited for no longer. */
  get receiptLostAt() {
    return this.#askedAt + lostReceiptMs;
  }

  /**
   * Returns how long it is until the next frame may go.
   * @param {number} now
   */
  wait(now) {
    return this.#frames.wait(now);
  }

  /**
   * @param {number} now
   * @param {number} bytes
   */
  sent(now, bytes) {
    this.#frames.owe(now, 1 + Math.floor(bytes / bytesPerFrame));
    this.#unreceipted += bytes;
  }

  /**
   * Reports whether to ask for a receipt now, which the caller then must.
   * @param {number} now
   * @param {boolean} wanted Even if the window is not full.
   */
  asksReceipt(now, wanted) {
    if ((!wanted && this.room > 0) || now < this.receiptLostAt) return false;
    this.#unreceipted = 0;
    this.#askedAt = now;
    return true;
  }

  /**
   * Takes the receipt that was last asked for.
   * @param {number} now
   */
  receipted(now) {
    const tookMs = now - this.#askedAt;
    this.#leastRoundTripMs = Math.min(this.#leastRoundTripMs, tookMs);
    if (tookMs > lateReceiptMs + 2 * this.#leastRoundTripMs) {
      this.#window = Math.max(this.#window / 2, leastWindow);
    } else if (this.room <= 0 || this.#window < firstWindow) {
      this.#window = Math.min(2 * this.#window, mostWindow);
    }
    this.#askedAt = -Infinity;
  }
}
