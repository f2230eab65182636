// Puts the embedded ClickHouse engine behind as much of the HTTP interface as the
// tests use. Usage: node engine.mjs MODULES_FOLDER DATA_FOLDER; it prints its port.
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";
import { text } from "node:stream/consumers";

const { Session } = createRequire(join(process.argv[2], "index.js"))("chdb");
const session = new Session(process.argv[3]);
const server = createServer(async (request, response) => {
  const query = await text(request);
  const readOnly = new URL(request.url, "http://localhost").searchParams.has("readonly");
  try {
    response.end(session.query(readOnly ? `${query} SETTINGS readonly = 1` : query, "TSV"));
  } catch (error) {
    response.writeHead(500).end(error.message);
  }
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
