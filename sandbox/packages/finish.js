// Runs in the install's volume after npm, with no network. It drops npm's cache, makes the rest
// durable, and prints the version and the programs of each package named in its arguments.
const fs = require("fs");
const path = require("path");

const [cache, ...names] = process.argv.slice(1);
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

fs.rmSync(cache, { recursive: true, force: true });
require("child_process").execFileSync("sync", ["-f", "."]);
console.log(JSON.stringify(names.map(describe)));
