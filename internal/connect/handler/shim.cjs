// Node runs this for each call: it reads one request, writes the reply to the file named there, and exits.
// The block keeps these names from the modules, since --eval would make them global.
{
  const { writeFileSync } = require("node:fs");
  const { json } = require("node:stream/consumers");
  const { pathToFileURL } = require("node:url");

  /**
   * @typedef {Record<string, unknown>} Fields
   * @typedef {{name: string, method: string, operation: string}} AdapterCall
   * @typedef {{handler: string, params?: Fields, config?: Fields, adapter?: AdapterCall}} Input
   * @typedef {{path: string, export: string, config?: Fields}} Factory
   * @typedef {{paths: string[], factory?: Factory, input?: Input, reply_to: string}} Request
   * @typedef {Record<string, any>} Loaded What a user's module exports or makes.
   */

  const kinds = /** @type {const} */ (["handlers", "adapters"]);

  /**
   * Returns a module's exports. Those of CommonJS arrive under "default", and so does a compiled default export.
   * @param {string} path
   * @returns {Promise<Loaded>}
   */
  const load = async (path) => {
    const exported = await import(pathToFileURL(path).href);
    return exported.default?.__esModule ? exported.default : exported;
  };

  /** @param {string[]} paths */
  const gather = async (paths) => {
    /** @type {Record<(typeof kinds)[number], Map<string, Loaded>>} */
    const found = { handlers: new Map(), adapters: new Map() };
    for (const path of paths) {
      const exported = await load(path);
      const supplies = { ...exported, ...exported.default };
      if (!supplies.handlers && !supplies.adapters && !supplies.processors) {
        throw new Error(`${path} exports no handlers or adapters; write export default { handlers: { name: … } }`);
      }
      for (const kind of kinds) {
        for (const [name, value] of Object.entries(supplies[kind] ?? {})) {
          if (found[kind].has(name)) throw new Error(`two modules have ${JSON.stringify(name)} among their ${kind}`);
          found[kind].set(name, value);
        }
      }
    }
    return found;
  };

  /**
   * @param {Request} request
   * @param {Input} input
   * @returns {Promise<Loaded>}
   */
  const find = async ({ paths, factory }, { handler, adapter }) => {
    const id = adapter?.name ?? handler;
    if (!factory) {
      const target = (await gather(paths))[adapter ? "adapters" : "handlers"].get(id);
      if (!target) throw new Error("no module supplies it");
      return target;
    }
    const exported = await load(factory.path);
    const name = factory.export || "default";
    const make = exported[name] ?? exported.default?.[name];
    if (typeof make !== "function") {
      throw new Error(`${factory.path} exports no function named ${name}; it has ${Object.keys(exported).join(", ")}`);
    }
    return make({ id, config: factory.config ?? {} });
  };

  /**
   * @param {Request} request
   * @param {AbortSignal} signal
   * @returns {Promise<unknown>}
   */
  const answer = async (request, signal) => {
    if (!request.input) {
      const found = await gather(request.paths);
      return { handlers: [...found.handlers.keys()], adapters: [...found.adapters.keys()] };
    }
    const target = await find(request, request.input);
    const { params = {}, adapter, ...context } = request.input;
    const method = adapter?.method ?? "execute";
    if (!adapter && typeof target === "function") return target({ params }, context, signal);
    if (typeof target?.[method] !== "function") throw new Error(`it has no ${method} method`);
    if (!adapter) return target.execute({ params }, context, signal);
    const response = await target[method](adapter.operation, params, context.config ?? {}, signal);
    if (response?.data === undefined) throw new Error(`its ${method} method must return { status, data }`);
    return { data: response.data };
  };

  /** @param {Request} request */
  const serve = (request) => {
    const stop = new AbortController();
    /** @param {unknown} reply */
    const finish = (reply) => {
      writeFileSync(request.reply_to, JSON.stringify(reply ?? {}));
      // Open sockets and timers must not hold the step, but what was printed must get out.
      process.stdout.write("", () => process.stderr.write("", () => process.exit(0)));
    };
    /** @param {any} error */
    const fail = (error) => {
      console.error(error);
      finish({ error: { message: String(error?.message ?? error), retryable: error?.retryable === true } });
    };
    process.on("SIGTERM", () => stop.abort());
    process.once("uncaughtException", fail);
    answer(request, stop.signal).then(finish).catch(fail);
  };

  json(process.stdin).then((request) => serve(/** @type {Request} */ (request)));
}
