// How a browser reaches a node. It is a file of its own because in Node, where tests run,
// @libp2p/webrtc needs a native module.

import { webRTCDirect } from "@libp2p/webrtc";
import { webSocketTransport } from "./websocket.js";

// go-libp2p can fail to read a longer message from a data channel.
const MAX_MESSAGE_BYTES = 4096;
// What a transport has taken can no longer be overtaken by a ping or a pulse.
const BUFFERED_BYTES = 256 << 10;

export const browserTransports = () => [
  webRTCDirect({
    rtcConfiguration: { iceServers: [] },
    dataChannel: { maxMessageSize: MAX_MESSAGE_BYTES, maxBufferedAmount: BUFFERED_BYTES },
  }),
  webSocketTransport,
];
