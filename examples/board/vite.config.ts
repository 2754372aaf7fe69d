import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  server: {
    // A node allows an exact origin, so the server must not move to another port.
    port: 5173,
    strictPort: true,
    // The nodes' token files are in this folder.
    fs: { allow: ["."], deny: ["*.token", ".env*"] },
  },
});
