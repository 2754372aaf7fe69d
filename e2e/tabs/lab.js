// A small internet of network namespaces, for browsers and nodes to meet on. This process must be in
// an empty namespace of its own, as .ci/tabs runs it, so that no packet can leave.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after } from "node:test";
import { spawn } from "presence-node/sidecar";
import { background, folder, run } from "../nodes.js";

const ip = (words) => execFileSync("ip", words.split(" "), { encoding: "utf8" });

const devices = JSON.parse(ip("-json link")).map(({ ifname }) => ifname);
assert.deepEqual(
  devices.filter((name) => !/^(lo|internet|port\d+-\d+)$/.test(name)),
  [],
  "run this through .ci/tabs, which gives it a network of its own",
);
delete process.env.PRESENCE_NODE_LOOPBACK;
process.env.PRESENCE_NODE_LOG_LEVEL ??= "error"; // Each node would warn that it has no multicast.

/** libp2p takes 192.0.0.64/26 for public, yet it is reserved and belongs to no real host. */
const publicAddress = (n) => `192.0.0.${64 + n}`;
/** That of this process. */
export const LAB_ADDRESS = publicAddress(1);

ip("link set lo up");
// Without a fixed address, a bridge takes a new port's, and hosts go on sending to the old one.
ip("link add internet address 02:00:00:00:00:01 up type bridge mcast_snooping 0");
ip(`address add ${LAB_ADDRESS}/26 dev internet`);
const namespaces = [];
process.on("exit", () => {
  for (const name of namespaces) ip(`netns delete ${name}`);
  ip("link delete internet");
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const servers = [];
after(() => {
  for (const end of servers) end();
});

let addresses = 1;
const nextAddress = () => publicAddress(++addresses);

const NAT = `table ip router {
  chain input { type filter hook input priority filter; iifname "eth0" drop; }
  chain forward { type filter hook forward priority filter; iifname "eth0" ct state != { established, related } drop; }
  chain postrouting { type nat hook postrouting priority srcnat; oifname "eth0" masquerade fully-random; }
}`;

/** A machine with a home folder for presence-node. It has no IPv6 and no multicast. */
class Host {
  namespace = `presence-tabs-${process.pid}-${namespaces.length}`;
  home = folder();

  constructor() {
    ip(`netns add ${this.namespace}`);
    namespaces.push(this.namespace);
    this.ip("link set lo up");
  }

  ip(words) {
    ip(`-n ${this.namespace} ${words}`);
  }

  exec(...command) {
    execFileSync("ip", ["netns", "exec", this.namespace, ...command]);
  }

  configure(device, cidr) {
    this.ip(`link set ${device} addrgenmode none multicast off`);
    this.ip(`address add ${cidr} dev ${device}`);
    this.ip(`link set ${device} up`);
  }

  /** Returns an executable that runs a program on this host. */
  program(name) {
    const path = join(folder(), "program");
    const script = `#!/bin/sh\nPRESENCE_NODE_HOME='${this.home}' exec ip netns exec ${this.namespace} '${name}' "$@"\n`;
    writeFileSync(path, script, { mode: 0o755 });
    return path;
  }

  /** Runs a presence-node command to its end, and returns what it printed. */
  async command(...args) {
    return (await run(this.program("presence-node"), args)).trim();
  }

  /** Starts a node through the client. */
  async node(t, ...args) {
    const node = await spawn({ command: this.program("presence-node"), args });
    t.after(() => node.close());
    return node;
  }

  /** Starts a command that prints `ready`, and returns that. It outlasts the test, whose nodes say bye through it. */
  async launch(...args) {
    const { printed } = background({ after: (end) => servers.push(end) }, this.program("presence-node"), args, {
      stdio: ["pipe", "pipe", "ignore"],
    });
    return JSON.parse((await printed(/^\{.*/))[0]).params;
  }

  /** Kills every process here, all of which this test has started. */
  crash() {
    for (const pid of ip(`netns pids ${this.namespace}`).match(/\d+/g)) {
      spawnSync("kill", ["-KILL", pid]); // it may have ended with its parent
    }
  }

  /** Has its router drop all that it sends but TCP to port 443. */
  withOnlyHttps() {
    const rule = 'add rule ip router forward iifname "lan"';
    this.router.exec("nft", `${rule} tcp dport 443 accept; ${rule} drop`);
    return this;
  }

  /** Moves it to another LAN behind another public address, as from one Wi-Fi to the next. */
  changeNetwork() {
    this.ip("link delete eth0");
    connectToRouter(this);
  }

  /** Gives its router another public address, of which the host itself is told nothing. */
  changePublicAddress() {
    this.router.ip("address flush dev eth0");
    this.router.ip(`address add ${nextAddress()}/26 dev eth0`);
  }
}

export function publicHost() {
  const host = new Host();
  const port = `port${process.pid}-${namespaces.length}`;
  ip(`link add ${port} master internet up type veth peer name eth0 netns ${host.namespace}`);
  host.address = nextAddress();
  host.configure("eth0", `${host.address}/26`);
  return host;
}

/** Returns a host that nobody can dial, and through whose NAT no hole can be punched. */
export function hostBehindNat() {
  return connectToRouter(new Host());
}

function connectToRouter(host) {
  const router = publicHost();
  const lan = `10.0.${addresses}`;
  router.ip(`link add lan type veth peer name eth0 netns ${host.namespace}`);
  router.configure("lan", `${lan}.1/24`);
  router.exec("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward");
  router.exec("nft", NAT);
  host.configure("eth0", `${lan}.2/24`);
  host.ip(`route add default via ${lan}.1`);
  host.router = router;
  return host;
}
