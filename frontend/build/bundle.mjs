// Builds the page into the Python package. With --check it writes nothing, and fails if what is there is stale.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";

const STATIC = "../roomears/console/static";

function licences(inputs) {
  const folders = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    if (!file) throw new Error(`${name} has no licence file, so it cannot be bundled.`);
    return `${name} ${version}\n\n${readFileSync(join(folder, file), "utf8").trim()}\n`;
  });
  return ["console.js includes these libraries.\n", ...notices].join(`\n${"-".repeat(79)}\n`);
}

const banner = "/* Generated from frontend/ by `npm run build`. The libraries' notices are in LICENSES.txt. */";
const { outputFiles, metafile } = await build({
  entryPoints: [
    { in: "src/main.tsx", out: "console" },
    { in: "src/styles/index.css", out: "console" },
  ],
  outdir: STATIC,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox121", "safari17.5"],
  legalComments: "none",
  banner: { js: banner, css: banner },
  metafile: true,
  write: false,
});

const files = {
  ...Object.fromEntries(outputFiles.map((file) => [basename(file.path), file.text])),
  "index.html": readFileSync("src/index.html", "utf8"),
  "LICENSES.txt": licences(Object.keys(metafile.inputs)),
};

for (const [name, text] of Object.entries(files)) {
  const path = join(STATIC, name);
  if (!process.argv.includes("--check")) {
    mkdirSync(STATIC, { recursive: true });
    writeFileSync(path, text);
  } else if (!existsSync(path) || readFileSync(path, "utf8") !== text) {
    console.error(`${path} is stale. Run \`npm run build\` in frontend/, and commit the result.`);
    process.exitCode = 1;
  }
}
