import type { Rpc } from "./rpc.js";
import type { OpenDataset, Unsubscribe } from "./types.js";
export type BrowserWindow = {
    document: {
        hasFocus(): boolean;
    };
    addEventListener: (type: string, listener: () => void, options: {
        capture: boolean;
        passive: boolean;
        signal: AbortSignal;
    }) => void;
};
/** This connection as one of the node's windows: whether it leads, and whether its user is there. */
export declare class AppWindow {
    #private;
    /**
     * Use `node.window`.
     * @param {Rpc} rpc
     */
    constructor(rpc: Rpc);
    /**
     * Says that the window gained or lost the focus, or pins it. The node publishes the focus of the
     * pinned window, or else of the one focused last.
     * @param {{focused?: boolean, pinned?: boolean}} changes
     */
    update(changes: {
        focused?: boolean;
        pinned?: boolean;
    }): Promise<void>;
    /**
     * Reports that the user typed or moved, which switches auto-away on: after `awayAfterMs` with no
     * input (5 minutes by default), `available` shows as `away`. Call it on every event.
     * @param {{awayAfterMs?: number}} [options]
     */
    input({ awayAfterMs }?: {
        awayAfterMs?: number;
    }): void;
    /**
     * Calls {@link update} and {@link input} for a browser window's events, until unsubscribed.
     * @param {BrowserWindow} window
     * @param {{awayAfterMs?: number}} [options]
     * @returns {Unsubscribe}
     */
    track(window: BrowserWindow, options?: {
        awayAfterMs?: number;
    }): Unsubscribe;
    /**
     * Calls back with every dataset that the node has open and the windows that have joined each:
     * soon after this call, after each change, and after a reconnect. A node that is too old for it
     * is reported to `node.onError`.
     * @param {(datasets: OpenDataset[]) => void} callback
     * @returns {Unsubscribe}
     */
    watch(callback: (datasets: OpenDataset[]) => void): Unsubscribe;
}
