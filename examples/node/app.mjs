// Sends payment reminders to simulated customers, through the gateway. Needs Node 18, and no package.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const { GATEWAY_URL, GATEWAY_TOKEN } = process.env;
const agent = "reminder";

// After a 429 or a 503 it is safe to send the same again: a run is recorded once.
async function gateway(path, body) {
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(GATEWAY_URL + path, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${GATEWAY_TOKEN}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
    });
    if (response.ok) return body ? null : response.json();
    const { detail } = await response.json();
    if (![429, 503].includes(response.status) || attempt === 5) throw new Error(detail);
    await sleep(1000 * response.headers.get("retry-after"));
  }
}

// A function as the replacement, so that `$&` in a value stays text.
function render(template, values) {
  return template.replace(/(\\*)(\{\{ *(\w+) *\}\})/g, (match, slashes, braces, name) => {
    if (!Object.hasOwn(values, name)) return match;
    return "\\".repeat(slashes.length >> 1) + (slashes.length % 2 ? braces : values[name]);
  });
}

async function remind(customer) {
  const query = new URLSearchParams({ unit: customer });
  const version = await gateway(`/v1/agents/${agent}/strategies/message/version?${query}`);
  const [id, started_at] = [randomUUID(), new Date()];
  const output = render(version.content, { name: customer });
  const ended_at = new Date();
  await gateway("/v1/runs", {
    id,
    agent,
    status: "succeeded",
    started_at,
    ended_at,
    unit: customer,
    input: { name: customer },
    output,
    strategies: { message: version.served },
    steps: [{ id: "1", name: "render", started_at, ended_at }],
  });
  return { id, output };
}

const customers = Number(process.argv[2] ?? 200);
let payments = 0;
for (let number = 0; number < customers; number++) {
  const run = await remind(`customer-${randomUUID().slice(0, 8)}`);
  const paid = run.output.includes("link") || number % 5 === 0;
  await gateway("/v1/feedback", { agent, run_id: run.id, name: "paid", value: paid });
  payments += paid;
}
console.log(`${payments} of ${customers} paid`);
