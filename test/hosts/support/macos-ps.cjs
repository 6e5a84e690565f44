// Stands in for Apple's `ps`, after ps(1) and its source. It refuses any flag or keyword that it does not imitate.
//
// Usage: node macos-ps.cjs PROC ARGS…, where PROC is a folder with Linux's /proc mounted on it.
const { readdirSync, readFileSync } = require("node:fs");
const { join } = require("node:path");
const { parseArgs } = require("node:util");

const [proc, ...args] = process.argv.slice(2);
const { values: flags } = parseArgs({
  args,
  options: {
    A: { type: "boolean" },
    w: { type: "boolean" },
    o: { type: "string", multiple: true },
    p: { type: "string" },
  },
});
const { LC_ALL, LC_CTYPE, LANG } = process.env;
const isUtf8 = /^[a-z]{2}_[A-Z]{2}\.UTF-8$/.test(LC_ALL || LC_CTYPE || LANG);
const TICKS_PER_SECOND = 100;
const PAGE_KIB = 4;

/** As strvis(3) with VIS_TAB, VIS_NL and VIS_NOSLASH. In the C locale, each byte of an "é" is written like "M-C". */
function visible(bytes) {
  const escaped = (character) => {
    const code = character.charCodeAt(0);
    if ([0x09, 0x0a, 0xa0].includes(code)) return `\\${code.toString(8).padStart(3, "0")}`;
    const low = code & 0x7f;
    const shown = low < 0x20 || low === 0x7f ? `^${String.fromCharCode(low ^ 0x40)}` : `-${String.fromCharCode(low)}`;
    return code > 0x7f ? `M${shown}` : shown;
  };
  return isUtf8 ? bytes.toString().replace(/\p{Cc}/gu, escaped) : bytes.toString("latin1").replace(/[^ -~]/g, escaped);
}

function elapsed(startTicks) {
  const seconds = Number.parseFloat(readFileSync(join(proc, "uptime"), "utf8")) - startTicks / TICKS_PER_SECOND;
  return new Date(Math.max(0, seconds) * 1000).toISOString().slice(seconds > 3600 ? 11 : 14, 19);
}

function columnsOf(pid) {
  try {
    const stat = readFileSync(join(proc, pid, "stat"), "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const words = readFileSync(join(proc, pid, "cmdline")).subarray(0, -1);
    return {
      "pid=": pid,
      "ppid=": fields[1],
      "pgid=": fields[2],
      "rss=": String(fields[21] * PAGE_KIB),
      "stat=": fields[0],
      "etime=": elapsed(fields[19]),
      "args=": visible(words.map((byte) => byte || 0x20)),
    };
  } catch {
    // It has just ended.
    return [];
  }
}

const rows = (flags.A ? readdirSync(proc).filter((name) => /^\d+$/.test(name)) : flags.p.split(",")).flatMap(columnsOf);
for (const row of rows) console.log(flags.o.map((keyword) => row[keyword].padStart(5)).join(" "));
process.exitCode = rows.length > 0 ? 0 : 1;
