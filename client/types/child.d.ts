import type { Dial } from "./rpc.js";
import type { SpawnOptions } from "./sidecar.js";
/**
 * Returns the way to a node that is a child process. Each dial starts one.
 * @param {SpawnOptions} [options]
 * @returns {Dial}
 */
export declare function childDial({ command, args, env, onLog }?: SpawnOptions): Dial;
