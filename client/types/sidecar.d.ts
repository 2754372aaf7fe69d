export type SpawnOptions = {
    /**
     * The binary; by default the one in this platform's package, or else `presence-node` on
     * the PATH.
     */
    command?: string;
    /**
     * Flags for `serve --stdio`, such as `["--as", "ana"]`.
     */
    args?: string[];
    /**
     * Added to this process's environment.
     */
    env?: Record<string, string | undefined>;
    /**
     * Takes the node's log; by default it goes to stderr.
     */
    onLog?: (line: string) => void;
};
/**
 * @typedef {object} SpawnOptions
 * @property {string} [command] The binary; by default the one in this platform's package, or else `presence-node` on
 *   the PATH.
 * @property {string[]} [args] Flags for `serve --stdio`, such as `["--as", "ana"]`.
 * @property {Record<string, string | undefined>} [env] Added to this process's environment.
 * @property {(line: string) => void} [onLog] Takes the node's log; by default it goes to stderr.
 */
/**
 * Starts a presence-node as a child process, from Node or Electron's main process. It is started
 * again if it dies, and says bye and exits when this process does.
 * @param {SpawnOptions} [options]
 */
export declare function spawn(options?: SpawnOptions): Promise<import("./node.js").PresenceNode>;
