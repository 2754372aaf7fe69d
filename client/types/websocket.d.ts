/**
 * Connects to a node started with `serve --http` or `--web`.
 * @param {string | URL | (() => string | URL | Promise<string | URL>)} url The `rpcUrl` or the page
 *   `url` that the node printed. The token in it is new at every start, so to outlive a restart of
 *   the node pass a function that finds the current one.
 * @param {{WebSocket?: new (url: string) => any}} [options] A WebSocket class, where there is no
 *   global one (Node before 22).
 */
export declare function connect(url: string | URL | (() => string | URL | Promise<string | URL>), { WebSocket }?: {
    WebSocket?: new (url: string) => any;
}): Promise<import("./node.js").PresenceNode>;
