/** The name of the binary's file on this platform. */
export declare const binaryName: () => "presence-node" | "presence-node.exe";
/** Returns the path of the packaged binary, or undefined if its package is not installed. */
export declare function packagedBinary(): string | undefined;
/** Says that there is no binary, and how to get one. */
export declare function missingBinary(): string;
