// An ordinary use of the OpenAI SDK. Only OPENAI_BASE_URL points it at the proxy.
// With a number as its argument, it makes that many calls at once.
import OpenAI from "openai";

const client = new OpenAI();
const request = { model: "gpt-4o", messages: [{ role: "user", content: "Hello" }] };

async function plain() {
  const answer = await client.chat.completions.create(request);
  console.log(answer.choices[0].message.content);
}

async function streamed() {
  const events = await client.chat.completions.create({ ...request, stream: true, stream_options: { include_usage: true } });
  let text = "";
  for await (const event of events) text += event.choices[0]?.delta.content ?? "";
  console.log(text);
}

if (process.argv[2]) {
  await Promise.all(Array.from({ length: Number(process.argv[2]) }, (_, i) => (i % 2 ? streamed() : plain())));
} else {
  await plain();
  await streamed();
}
