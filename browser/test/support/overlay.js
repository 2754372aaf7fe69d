// A room's overlay in memory. Its envelopes are plain JSON, and one is valid if the mesh made it.

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export const TAB = { leaf: true, knowsLeaves: false };
export const NODE = { leaf: false, knowsLeaves: true };
export const OLD_NODE = { leaf: false, knowsLeaves: false };

/** Members and the links between them. Full nodes forward broadcasts, and tabs do not. */
export class Mesh {
  /** Every broadcast so far, as `{at, record}`, and every tell, as `{at, from, to, payload}`. */
  floods = [];
  tells = [];

  #clock;
  #latency;
  #records = new Map();
  #members = new Set();
  #endedSeats = new Set();

  constructor(clock, { latency = 10 } = {}) {
    this.#clock = clock;
    this.#latency = latency;
  }

  /**
   * Returns a member, which has the `self`, `epoch`, `seat` and `overlay` of a room. Set its `loses`
   * to a function of "heard" or "told" to lose what is on its way to it.
   */
  add(clientId, { agentId = `did:key:${clientId}`, kind = TAB, seat, epoch = 1n } = {}) {
    const member = {
      self: { agentId, clientId },
      epoch,
      seat,
      kind,
      neighbors: new Set(),
      shown: new Set(),
      lastWords: null,
      probes: 0,
      verified: 0,
      loses: () => false,
      listener: undefined,
      seen: new Set(),
    };
    member.overlay = this.#overlayOf(member);
    this.#members.add(member);
    return member;
  }

  link(a, b) {
    a.neighbors.add(b);
    b.neighbors.add(a);
    a.listener?.linked(b.self.clientId, b.kind);
    b.listener?.linked(a.self.clientId, a.kind);
  }

  /** `how` is "unlinked" or "shed". */
  unlink(a, b, how = "unlinked") {
    a.neighbors.delete(b);
    b.neighbors.delete(a);
    a.listener?.[how](b.self.clientId);
    b.listener?.[how](a.self.clientId);
  }

  linkAll(members) {
    for (const [i, a] of members.entries()) for (const b of members.slice(i + 1)) this.link(a, b);
  }

  /** Nothing more reaches the member or leaves it, and its links stay up. */
  crash(member) {
    member.crashed = true;
  }

  /** The member's page goes away: its last words go out, and nothing after them. */
  vanish(member) {
    if (member.lastWords) member.overlay.flood(member.overlay.sign(member.lastWords, false));
    this.crash(member);
  }

  endSeat(seat) {
    this.#endedSeats.add(seat);
    for (const member of this.#members) member.listener?.seatsEnded();
  }

  #overlayOf(member) {
    const clock = this.#clock;
    let seq = 0n;
    const flood = (own) => {
      if (member.crashed || member.neighbors.size === 0) return;
      const record = this.#records.get(own.envelope);
      this.floods.push({ at: clock.now(), record });
      member.seen.add(record);
      this.#spread(member, record);
    };
    return {
      listen(listener) {
        member.listener = listener;
        for (const neighbor of member.neighbors) listener.linked(neighbor.self.clientId, neighbor.kind);
        return () => {
          member.listener = undefined;
        };
      },
      show: (client, shown) => void (shown ? member.shown.add(client) : member.shown.delete(client)),
      sign: (payload, anonymous) => {
        const from = anonymous ? { ...member.self, agentId: "" } : member.self;
        const fields = { from, seat: member.seat, epoch: member.epoch, seq: ++seq, payload };
        const envelope = JSON.stringify([from, `${member.epoch}.${seq}`, Buffer.from(payload).toString("base64")]);
        const raw = encoder.encode(envelope);
        this.#records.set(envelope, { ...fields, raw });
        return { ...fields, envelope, raw: Promise.resolve(raw) };
      },
      verify: async (raw) => {
        member.verified++;
        const record = this.#records.get(decoder.decode(raw));
        if (!record) throw new Error("the signature is invalid");
        return record;
      },
      flood,
      tell: (to, payload) => {
        const from = member.self.clientId;
        const neighbor = [...member.neighbors].find(({ self }) => self.clientId === to);
        if (!neighbor || member.crashed) return;
        this.tells.push({ at: clock.now(), from, to, payload });
        this.#carry(member, neighbor, "told", () => neighbor.listener?.told(from, payload));
      },
      probe: () => void member.probes++,
      farewell: async (own) => flood(own),
      setLastWords: (payload) => {
        member.lastWords = payload;
      },
      remaining: (seat) => {
        const own = this.#remaining(member.seat);
        return own === 0 ? 0 : this.#remaining(seat); // a client with no seat has no room
      },
    };
  }

  #remaining(seat) {
    if (this.#endedSeats.has(seat)) return 0;
    return seat?.expiresMs ? Math.max(seat.expiresMs - this.#clock.wall(), 0) : Infinity;
  }

  #spread(from, record) {
    for (const to of from.neighbors) {
      if (to.seen.has(record)) continue;
      this.#carry(from, to, "heard", () => {
        if (to.seen.has(record)) return;
        to.seen.add(record);
        to.listener?.heard(record, from.self.clientId);
        if (!to.kind.leaf) this.#spread(to, record);
      });
    }
  }

  #carry(from, to, what, deliver) {
    this.#clock.after(this.#latency, () => {
      if (!to.crashed && to.neighbors.has(from) && !to.loses(what)) deliver();
    });
  }
}
