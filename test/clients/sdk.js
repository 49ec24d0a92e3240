// Puts the TypeScript SDK at the service of a Go test.
//
//   node sdk.js VERSION COMMAND [ARG...]
//   TOKEN=... node sdk.js VERSION URL
//
// It prints the version agreed on and the tools, and then answers each line of
// input, the parameters of a call, with a line that holds the result. The SDK
// throws on a result that breaks its schema, which ends this program.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const FIRST_WITHOUT_HANDSHAKE = "2026-07-28";
const [version, command, ...args] = process.argv.slice(2);
const print = (value) => console.log(JSON.stringify(value));

const client = new Client(
  { name: "test", version: "1" },
  version >= FIRST_WITHOUT_HANDSHAKE
    ? { versionNegotiation: { mode: { pin: version } } }
    : { supportedProtocolVersions: [version] },
);
await client.connect(
  command.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(command), {
        requestInit: { headers: { Authorization: `Bearer ${process.env.TOKEN}` } },
      })
    : new StdioClientTransport({ command, args, env: process.env }),
  { timeout: 120_000 }, // a container may be slow to start
);

print({ version: client.getNegotiatedProtocolVersion(), tools: (await client.listTools()).tools });
for await (const line of createInterface({ input: process.stdin })) {
  print(await client.callTool(JSON.parse(line)));
}
await client.close();
