// Runs in the install's volume after npm, with no network, and describes the packages named in its
// arguments. At the stage "finish" it first drops npm's cache and makes the rest durable.
const fs = require("fs");
const path = require("path");

const [stage, cache, ...names] = process.argv.slice(1);
const lock = JSON.parse(fs.readFileSync("package-lock.json", "utf8"));

function isPlainNodeScript(file) {
  const head = Buffer.alloc(256);
  const text = head.toString("utf8", 0, fs.readSync(fs.openSync(file), head));
  if (text.startsWith("#!")) return /^#!\s*(\S*\/env\s+|\S*\/)node(js)?\s*$/.test(text.split("\n")[0]);
  return !text.startsWith("\x7fELF");
}

function describe(name) {
  const dir = `node_modules/${name}`;
  const { version, bin = {} } = lock.packages[dir];
  const programs = Object.entries(bin)
    .map(([name, file]) => ({ name, file: path.resolve(dir, file) }))
    .filter(({ file }) => fs.statSync(file, { throwIfNoEntry: false })?.isFile())
    .map((program) => ({ ...program, script: isPlainNodeScript(program.file) }));
  return { resolved: version, programs };
}

if (stage === "finish") {
  fs.rmSync(cache, { recursive: true, force: true });
  require("child_process").execFileSync("sync", ["-f", "."]);
}
const releases = Object.entries(lock.packages).map(([dir, { version, integrity }]) => [dir, version, integrity]);
console.log(JSON.stringify({
  runtime: String(lock.packages[`node_modules/${names[0]}`].engines?.node ?? ""),
  resolution: require("crypto").createHash("sha256").update(JSON.stringify(releases)).digest("hex"),
  lock: JSON.stringify(lock),
  packages: names.map(describe),
}));
