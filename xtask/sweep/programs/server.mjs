// Answers each request with its path while it waits at the gate, and then works.

import { execFileSync } from "node:child_process";
import { pbkdf2 } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import process from "node:process";
import { URL } from "node:url";
import { promisify } from "node:util";
import { Worker, isMainThread, parentPort } from "node:worker_threads";

function churn() {
  let sum = 0;
  for (let n = 0; n < 300000; n++) {
    sum += JSON.stringify({ n }).length;
  }
  return sum;
}

async function serve() {
  const server = createServer((request, response) => response.end(`${request.url}\n`));
  await once(server.listen(8080, "127.0.0.1"), "listening");
  writeFileSync(String(process.env.READY), "");
  await once(process.stdin.resume(), "end");
  server.close();
}

if (isMainThread) {
  await serve();
  const message = once(new Worker(new URL(import.meta.url)), "message");
  const key = await promisify(pbkdf2)("word", "salt", 5000, 16, "sha256");
  const child = execFileSync("seq", ["3"]);
  process.stdout.write(`${churn()} ${await message} ${key.toString("hex")} ${child}`);
} else {
  parentPort?.postMessage(churn());
}
