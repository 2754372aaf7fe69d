import type { Channel } from "../channel.js";
import type { ChannelOptions } from "../types.js";
export type ChannelHandlers<Payload, Request, Reply> = {
    onMessage?: Parameters<Channel<Payload, Request, Reply>["onMessage"]>[0];
    onCleared?: Parameters<Channel<Payload, Request, Reply>["onCleared"]>[0];
    onRequest?: Parameters<Channel<Payload, Request, Reply>["onRequest"]>[0];
    onProgress?: Parameters<Channel["onProgress"]>[0];
    onLagged?: (missed: number) => void;
};
export type ChannelHandle<Payload, Request, Reply> = Pick<Channel<Payload, Request, Reply>, "publish" | "request" | "clear"> & {
    ready: boolean;
    error: Error | null;
};
/**
 * Keeps a channel open while the component is mounted. Messages do not render it.
 * @template [Payload=unknown]
 * @template [Request=unknown]
 * @template [Reply=unknown]
 * @param {string} tag
 * @param {ChannelOptions & ChannelHandlers<Payload, Request, Reply>} [options]
 * @returns {ChannelHandle<Payload, Request, Reply>}
 */
export declare function useChannel<Payload = unknown, Request = unknown, Reply = unknown>(tag: string, options?: ChannelOptions & ChannelHandlers<Payload, Request, Reply>): ChannelHandle<Payload, Request, Reply>;
