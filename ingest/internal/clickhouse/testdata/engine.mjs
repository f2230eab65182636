// Puts the embedded ClickHouse engine behind as much of the HTTP interface as the tests
// and the benchmark use. Usage: node engine.mjs MODULES_FOLDER DATA_FOLDER; it prints its port.
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";
import { text } from "node:stream/consumers";

const { Session } = createRequire(join(process.argv[2], "index.js"))("chdb");
const session = new Session(process.argv[3]);
const valueOf = (name) => session.query(`SELECT getSetting('${name}')`, "TSV").trim();
const set = (settings) => settings.forEach(([name, value]) => session.query(`SET ${name} = '${value}'`));

// The engine has one session, which stands for the account's profile. A request's settings
// hold until it ends, but readonly could not be undone and so goes into the query.
const server = createServer(async (request, response) => {
  const query = await text(request);
  const { readonly, ...settings } = Object.fromEntries(new URL(request.url, "http://localhost").searchParams);
  const profile = Object.keys(settings).map((name) => [name, valueOf(name)]);
  try {
    set(Object.entries(settings));
    const result = await session.queryAsync(readonly ? `${query} SETTINGS readonly = 1` : query, { format: "TSV" });
    response.end(result.bytes());
  } catch (error) {
    response.writeHead(500).end(error.message);
  } finally {
    set(profile);
  }
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
