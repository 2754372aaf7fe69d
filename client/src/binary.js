// Finds the binary in the npm package that a release makes for this platform.

import { createRequire } from "node:module";

const platformPackage = () => `@presence-node/${process.platform}-${process.arch}`;

/** The name of the binary's file on this platform. */
export const binaryName = () => (process.platform === "win32" ? "presence-node.exe" : "presence-node");

/** Returns the path of the packaged binary, or undefined if its package is not installed. */
export function packagedBinary() {
  try {
    // A bundler that writes CommonJS leaves import.meta empty.
    const { resolve } = createRequire(import.meta.url ?? __filename);
    // Electron can read a file inside its archive, but can run only the copy that was unpacked beside it.
    return resolve(`${platformPackage()}/bin/${binaryName()}`).replace(/\.asar(?=[\\/])/, ".asar.unpacked");
  } catch {
    return undefined;
  }
}

/** Says that there is no binary, and how to get one. */
export function missingBinary() {
  const tarball = `presence-node-${process.platform}-${process.arch}-VERSION.tgz`;
  return (
    `the package ${platformPackage()} is not installed, and no presence-node binary is on the PATH: ` +
    `install ${tarball} from the release, put the binary on the PATH, or give spawn its path as "command"`
  );
}
