// Calls to the server. A failure becomes an Error whose message is fit to show.

async function send(name, options) {
  const response = await fetch(`api/${name}`, options).catch(() => {
    throw new Error("The studio is not answering. Is `opal studio` still running?");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `The studio failed (${response.status}). Its terminal has the details.`);
}

const post = (name, data) =>
  send(name, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(data) });

export const describeModel = async () => (await send("model")).json();
export const call = async (name, data) => (await post(name, data)).json();
export const readLayout = async (file) => (await send("open", { method: "POST", body: file })).json();
export const encode = async (layout, format, size) => (await post("download", { layout, format, size })).blob();
export const randomSeed = () => Math.floor(Math.random() * 2 ** 31);
