// Runs one predictor in a Deno process that has no permissions.
//
// It reads {source, inputs, asb} as JSON from standard input. It prints a line when it is ready, one
// when the predictor has loaded, and then each prediction. A line that starts with "!" is the
// predictor's fault, and is the last. If `inputs` is null, the source is parsed and not run.
//
// The process exits without returning to the event loop. So nothing asynchronous that a predictor
// starts, such as import() or a timer, ever takes effect.

const { source, inputs, asb } = await new Response(Deno.stdin.readable).json();

// Every other global is removed, so a later Deno cannot bring in a clock.
const LANGUAGE = `\\w*Array \\w*Error \\w*DisposableStack (Weak)?(Map|Set) (en|de)codeURI\\w* (un)?escape
  Object Function Number BigInt Boolean String Symbol Promise RegExp JSON Math ArrayBuffer DataView
  Iterator Proxy Reflect parse(Int|Float) is(NaN|Finite) Infinity NaN undefined globalThis eval
  atob btoa DOMException`;
// What else an Autonomous Science Bench worker has that can help to compute a number.
const WEB = `Text(En|De)coder structuredClone Buffer WebAssembly WeakRef FinalizationRegistry DOM\\w+
  URL(SearchParams|Pattern) Headers ImageData EventTarget \\w*Stream self global queueMicrotask`;
// These never fire, and Deno's own would return an object that tells the time.
const TIMERS = /^(set|clear)(Timeout|Interval|Immediate)$/;
// In such a worker these names exist too, so strict code may test or assign them.
const DECLARED = ["module", "require", "Bun", "onmessage", "postMessage"];

// The predictor may change any global or prototype, so what is needed later is taken now.
const { exit, stdout } = Deno;
const { isFinite } = Number;
const { is } = Object;
const text = String;
const write = stdout.writeSync.bind(stdout);
const encode = TextEncoder.prototype.encode.bind(new TextEncoder());
const print = (line) => write(encode(`${line}\n`));

function fail(fault) {
  print(`!${fault}`);
  exit();
}

function attempt(action, describe = text) {
  try {
    return action();
  } catch (error) {
    let message = "it threw a value that has no text";
    try {
      message = describe(error);
    } catch { /* The message above stands. */ }
    fail(message);
  }
}

function removeGlobals() {
  const kept = new RegExp(`^(${(asb ? `${LANGUAGE} ${WEB}` : LANGUAGE).split(/\s+/).join("|")})$`);
  const names = [...Object.getOwnPropertyNames(globalThis), ...DECLARED];
  // Deno loads some globals on first use, and needs those that are about to go.
  for (const name of names.filter((name) => kept.test(name))) globalThis[name];
  for (const name of names.filter((name) => !kept.test(name))) {
    delete globalThis[name];
    if (asb) globalThis[name] = TIMERS.test(name) ? () => 0 : undefined;
  }
  Math.random = undefined;
  globalThis.console = { log() {}, info() {}, debug() {}, warn() {}, error() {} };
}

const script = source.startsWith("#!") ? `//${source}` : source;
const FOUND = 'typeof predict === "function" && predict';
const compile = () => Function(`${asb ? '"use strict";' : ""}${script}\n;return ${FOUND}`);

if (inputs === null) {
  // Only node:vm tells the line of a syntax error. Function() puts two lines before the source.
  const vm = await import("node:vm");
  globalThis.compile = compile;
  const withLine = (error) => `${error} at line ${error.stack.match(/^.*:(\d+)\n/)[1] - 2}`;
  print("ready");
  attempt(() => vm.runInThisContext("compile()"), withLine);
  print("parsed");
  exit();
}

removeGlobals();
print("ready");
const predict = attempt(() => (asb ? compile()() : (0, eval)(`${script}\n;${FOUND}`)));
if (typeof predict !== "function") fail("there is no function named predict");
print("loaded");

function call(input) {
  const value = attempt(() => predict(input));
  if (isFinite(value)) return value;
  const returned = typeof value === "number" || value === null ? value : `type ${typeof value}`;
  fail(`predict returned ${returned}, and must return a finite number`);
}

for (let row = 0; row < inputs.length; row++) {
  const first = call(inputs[row]);
  const second = call(inputs[row]);
  if (asb ? !is(first, second) : first !== second) {
    fail(`predict returned ${first} and then ${second}, but cannot depend on earlier calls`);
  }
  print(first);
}
exit();
