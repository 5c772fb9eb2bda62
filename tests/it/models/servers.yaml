# What OpenAI-compatible servers send. `body` is JSON, or the raw text if it is a string; `means` is how to read it;
# `tokens` is what is billed, with no count inside another; `field` is the refused name of the output limit. Shapes and
# error wording follow `source`, shortened. Answers, most usage counts and names such as `m` stand in for the real ones.

- {server: ollama, case: reasoning beside the answer, status: 200, means: answer,
   source: "ollama/ollama fb3076099 openai/openai.go",
   body: {system_fingerprint: fp_ollama, choices: [{finish_reason: stop, message: {content: '{"positive": true}',
     reasoning: 'Perhaps {"positive": false}'}}], usage: {prompt_tokens: 10, completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: ollama, case: reasoning uses up the limit, status: 200, means: cut-off,
   source: "ollama/ollama fb3076099 openai/openai.go",
   body: {system_fingerprint: fp_ollama, choices: [{finish_reason: length, message: {content: "",
     reasoning: 'Perhaps {"positive": false}'}}], usage: {prompt_tokens: 10, completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: ollama, case: a long prompt is silently cut to half a context of 4096, status: 200, means: too-large,
   source: "ollama/ollama fb3076099 llm/llama_server.go",
   body: {system_fingerprint: fp_ollama, choices: [{finish_reason: stop, message: {content: '{"positive": true}'}}],
     usage: {prompt_tokens: 2050, completion_tokens: 25, total_tokens: 2075}},
   tokens: {input: 2050, output: 25}}
- {server: ollama, case: a model that cannot shift its context, status: 400, means: too-large,
   source: "ollama/ollama fb3076099 llm/llama_server.go",
   body: {error: {message: the prompt is longer than the context length currently available to the model,
     type: invalid_request_error}}}
- {server: ollama, case: "llama.cpp's overflow is passed on as text", status: 400, means: too-large,
   source: "ollama/ollama fb3076099 llm/llama_server.go, https://github.com/ggml-org/llama.cpp/issues/19774",
   body: {error: {message: '{"error": {"code": 400, "message": "request (4390 tokens) exceeds the available context size
     (4096 tokens), try increasing it", "type": "exceed_context_size_error"}}', type: invalid_request_error}}}
- {server: ollama, case: limit above the maximum of a cloud model, status: 400, means: limit-too-high,
   source: "https://github.com/DaviRain-Su/hyper-grok-build/issues/44",
   body: {error: {message: "max_tokens (384000) exceeds model's maximum output tokens (65536) for model
     deepseek-v4-flash:0731", type: invalid_request_error}}}
- {server: ollama, case: unknown model, status: 404, means: no-model,
   source: "ollama/ollama fb3076099 server/routes.go",
   body: {error: {message: "model 'm' not found", type: not_found_error}}}
- {server: ollama, case: reasoning effort for a model without reasoning, status: 400, means: stop,
   source: "ollama/ollama fb3076099 server/routes.go",
   body: {error: {message: '"m" does not support thinking', type: invalid_request_error}}}
- {server: ollama, case: full queue, status: 503, means: throttled,
   source: "ollama/ollama fb3076099 server/sched.go",
   body: {error: {message: "server busy, please try again.  maximum pending requests exceeded", type: api_error}}}
- {server: ollama, case: the model does not fit in memory, status: 500, means: stop,
   source: "https://github.com/continuedev/continue/issues/11505",
   body: {error: {message: "model requires more system memory (7.5 GiB) than is available (6.0 GiB)", type: api_error}}}

- {server: vllm, case: cached tokens, status: 200, means: answer,
   source: "PyPI vllm 0.36.0 vllm/entrypoints/serve/engine/protocol.py",
   body: {choices: [{finish_reason: stop, message: {content: '{"positive": true}'}}], usage: {prompt_tokens: 100,
     completion_tokens: 25, total_tokens: 125, prompt_tokens_details: {cached_tokens: 64}}},
   tokens: {input: 36, cached_input: 64, output: 25}}
- {server: vllm, case: limit reached, status: 200, means: cut-off,
   source: "PyPI vllm 0.36.0 vllm/v1/engine/__init__.py",
   body: {choices: [{finish_reason: length, message: {content: '{"posi'}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: vllm, case: the engine aborts the request, status: 200, means: passing,
   source: "PyPI vllm 0.36.0 vllm/v1/engine/__init__.py",
   body: {choices: [{finish_reason: abort, message: {content: '{"posi'}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: vllm, case: the prompt alone overflows, status: 400, means: too-large,
   source: "PyPI vllm 0.36.0 vllm/renderers/params.py",
   body: {error: {message: "This model's maximum context length is 8192 tokens. However, your prompt contains at least
     8193 input tokens, which exceeds this limit even without any output tokens.", param: input_tokens,
     type: BadRequestError, code: 400}}}
- {server: vllm, case: prompt and limit overflow together, status: 400, means: limit-too-high,
   source: "PyPI vllm 0.19.0 vllm/renderers/params.py",
   body: {error: {message: "This model's maximum context length is 8192 tokens. However, you requested 8000 output
     tokens and your prompt contains at least 193 input tokens, for a total of at least 8193 tokens.",
     param: input_tokens, type: BadRequestError, code: 400}}}
- {server: vllm, case: "the engine's own words for a full context", status: 400, means: too-large,
   source: "PyPI vllm 0.36.0 vllm/v1/engine/input_processor.py",
   body: {error: {message: "The decoder prompt (length 8192) plus the number of requested output tokens (at least 1) is
     longer than the maximum model length of 8192.", type: BadRequestError, code: 400}}}
- {server: vllm, case: limit above the whole context, status: 400, means: limit-too-high,
   source: "PyPI vllm 0.36.0 vllm/renderers/params.py",
   body: {error: {message: "max_completion_tokens=25000 cannot be greater than max_model_len=8192. Please request fewer
     output tokens.", param: max_completion_tokens, type: BadRequestError, code: 400}}}
- {server: vllm, case: an old release does not know the newer limit name, status: 400, means: limit-name,
     field: max_completion_tokens,
   source: "https://github.com/1Panel-dev/MaxKB/issues/2912",
   body: {object: error, message: "[{'type': 'extra_forbidden', 'loc': ('body', 'max_completion_tokens'), 'msg': 'Extra
     inputs are not permitted', 'input': 800}]", type: BadRequestError, code: 400}}
- {server: vllm, case: wrong key, status: 401, means: bad-key,
   source: "PyPI vllm 0.36.0 vllm/entrypoints/serve/middleware/authenticate.py",
   body: {error: Unauthorized}}
- {server: vllm, case: unknown model, status: 404, means: no-model,
   source: "PyPI vllm 0.36.0 vllm/entrypoints/serve/engine/serving.py",
   body: {error: {message: "The model `m` does not exist.", type: NotFoundError, param: model, code: 404}}}
- {server: vllm, case: full queue, status: 503, means: throttled,
   source: "PyPI vllm 0.36.0 vllm/exceptions.py",
   body: {error: {message: "The engine is currently busy and cannot accept new requests.", code: 503}}}

- {server: llama.cpp, case: a sound reply, status: 200, means: answer,
   source: "ggml-org/llama.cpp tools/server/server-task.cpp",
   body: {choices: [{finish_reason: stop, message: {content: '{"positive": true}'}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: llama.cpp, case: limit reached, status: 200, means: cut-off,
   source: "ggml-org/llama.cpp tools/server/server-task.cpp",
   body: {choices: [{finish_reason: length, message: {content: '{"posi'}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: llama.cpp, case: the prompt overflows, status: 400, means: too-large,
   source: "https://github.com/ggml-org/llama.cpp/issues/19774",
   body: {error: {message: "request (4390 tokens) exceeds the available context size (4096 tokens), try increasing it",
     type: exceed_context_size_error, code: 400}}}
- {server: llama.cpp, case: parallel requests fill the context that they share, status: 500, means: passing,
   source: "https://github.com/ggml-org/llama.cpp/issues/19774, https://github.com/ggml-org/llama.cpp/issues/23652",
   body: {error: {message: "Context size has been exceeded.", type: server_error, code: 500}}}
- {server: llama.cpp, case: a text is too long for one batch, status: 500, means: too-large,
   source: "ggml-org/llama.cpp tools/server",
   body: {error: {message: "input is too large to process. increase the physical batch size", type: server_error,
     code: 500}}}
- {server: llama.cpp, case: loading, status: 503, means: passing,
   source: "ggml-org/llama.cpp tools/server/server-http.cpp",
   body: {error: {message: Loading model, type: unavailable_error, code: 503}}}
- {server: llama.cpp, case: wrong key, status: 401, means: bad-key,
   source: "ggml-org/llama.cpp tools/server/server-http.cpp",
   body: {error: {message: Invalid API Key, type: authentication_error, code: 401}}}
- {server: llama.cpp, case: wrong address, status: 404, means: no-model,
   source: "ggml-org/llama.cpp tools/server/server-http.cpp",
   body: {error: {message: File Not Found, type: not_found_error, code: 404}}}

- {server: openrouter, case: "cost, cache reads and writes, and reasoning", status: 200, means: answer,
   source: "PyPI openrouter 1.3.277 components/chatusage.py",
   body: {choices: [{finish_reason: stop, message: {content: '{"positive": true}',
     reasoning: 'Perhaps {"positive": false}', refusal: null}}], usage: {prompt_tokens: 100, completion_tokens: 25,
     total_tokens: 125, cost: 0.0004, prompt_tokens_details: {cached_tokens: 64, cache_write_tokens: 26},
     completion_tokens_details: {reasoning_tokens: 18}}},
   tokens: {input: 10, cached_input: 64, cache_write: 26, output: 25}}
- {server: openrouter, case: limit reached, status: 200, means: cut-off,
   source: "PyPI openrouter 1.3.277 components/chatfinishreasonenum.py",
   body: {choices: [{finish_reason: length, message: {content: '{"posi'}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: openrouter, case: the answer is filtered, status: 200, means: refused,
   source: "PyPI openrouter 1.3.277 components/chatfinishreasonenum.py",
   body: {choices: [{finish_reason: content_filter, message: {content: null}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: openrouter, case: an error inside the choice, status: 200, means: passing,
   source: "https://openrouter.ai/docs/api/reference/errors-and-debugging.mdx",
   body: {choices: [{finish_reason: error, native_finish_reason: error, message: {content: '{"posi'}, error: {code: 502,
     message: Provider disconnected}}]}}
- {server: openrouter, case: "prompt and limit overflow together, with status 200", status: 200, means: limit-too-high,
   source: "https://github.com/Aider-AI/aider/issues/3721",
   body: {error: {message: "This endpoint's maximum context length is 131072 tokens. However, you requested about 141607
     tokens (10535 of text input, 131072 in the output).", code: 400}}}
- {server: openrouter, case: the prompt alone overflows, status: 400, means: too-large,
   source: "https://github.com/topoteretes/cognee/issues/1061",
   body: {error: {message: "This endpoint's maximum context length is 16384 tokens. However, you requested about 94307
     tokens (94307 of text input).", code: 400}}}
- {server: openrouter, case: moderation flags the input, status: 403, means: refused,
   source: "https://openrouter.ai/docs/api/reference/errors-and-debugging.mdx",
   body: {error: {code: 403, metadata: {reasons: [violence], flagged_input: text, provider_name: OpenAI,
     model_slug: "m"}}}}
- {server: openrouter, case: "the upstream server's error is text in the metadata", status: 400, means: stop,
   source: "https://github.com/prism-php/prism/pull/813, https://github.com/reVrost/go-openrouter/pull/21",
   body: {error: {message: Provider returned error, code: 400, metadata: {raw: '{"error": {"message": "Invalid schema
     for response_format ''foo'': In context=(), ''required'' is required to be supplied"}}'}}}}
- {server: openrouter, case: upstream rate limit, status: 429, means: throttled,
   source: "https://github.com/open-webui/computer/issues/293",
   body: {error: {message: Provider returned error, code: 429,
     metadata: {raw: "z-ai/glm-5.3-flash is temporarily rate-limited upstream."}}}}
- {server: openrouter, case: the credit does not cover the limit, status: 402, means: no-money,
   source: "https://github.com/Gitlawb/openclaude/issues/1125",
   body: {error: {message: "This request requires more credits, or fewer max_tokens. You requested up to 32000 tokens,
     but can only afford 27342.", code: 402}}}
- {server: openrouter, case: open requests have reserved the credit, status: 402, means: throttled,
   source: "a reply quoted in the tests of the Python project forecast_bot",
   body: {error: {message: "This request would exceed your available credits given your current in-flight requests.
     Retry after in-flight requests settle, or add credits.", code: 402,
     metadata: {reason: in_flight_budget_exhausted}}}}
- {server: openrouter, case: "the key's spending limit is reached", status: 403, means: no-money,
   source: "https://github.com/RooCodeInc/Roo-Code/issues/515",
   body: {error: {message: "Key limit exceeded. Manage it using https://openrouter.ai/keys", code: 403}}}
- {server: openrouter, case: "the day's free requests are used up", status: 429, means: no-money,
   source: "https://github.com/Gitlawb/openclaude/issues/936",
   body: {error: {message: "Rate limit exceeded: free-models-per-day. Add 10 credits to unlock 1000 free model requests
     per day", code: 429}}}
- {server: openrouter, case: unknown model, status: 400, means: no-model,
   source: "https://github.com/maxnowack/anthropic-proxy/issues/4",
   body: {error: {message: "google/gemini-2.0-pro-exp-02-05:free is not a valid model ID", code: 400}}}

- {server: together, case: a whole reply ends in eos, status: 200, means: answer,
   source: "PyPI together 3.7.0 types/chat/chat_completion.py",
   body: {choices: [{finish_reason: eos, message: {content: '{"positive": true}',
     reasoning: 'Perhaps {"positive": false}'}}], usage: {prompt_tokens: 10, completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: together, case: limit reached, status: 200, means: cut-off,
   source: "PyPI together 3.7.0 types/chat/chat_completion.py",
   body: {choices: [{finish_reason: length, message: {content: '{"posi'}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: together, case: prompt and limit overflow together, status: 400, means: limit-too-high,
   source: "https://github.com/stanford-crfm/helm/pull/2079",
   body: {error: {message: "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 2048. Given: 2019
     `inputs` tokens and 30 `max_new_tokens`"}}}
- {server: together, case: the prompt alone overflows, status: 400, means: too-large,
   source: "https://portkey.ai/error-library/input-validation-error-10151",
   body: {error: {message: "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4097. Given: 5013
     `inputs` tokens and 128 `max_new_tokens`"}}}
- {server: together, case: wrong key, status: 401, means: bad-key,
   source: "https://github.com/harshitv804/LawGPT/issues/4",
   body: {error: {message: "Invalid API key provided.", type: invalid_request_error, code: invalid_api_key}}}
- {server: together, case: no credit, status: 402, means: no-money,
   source: "https://github.com/expectedparrot/edsl/issues/2098",
   body: {error: {message: "Credit limit exceeded.", type: credit_limit}}}
- {server: together, case: rate limit, status: 429, means: throttled,
   source: "https://github.com/xtekky/gpt4free/issues/3032",
   body: {error: {message: "You have reached the rate limit specific to this model m."}}}
- {server: together, case: the model needs an endpoint of its own, status: 400, means: no-model,
   source: "https://github.com/HeyPuter/puter/issues/3168",
   body: {error: {message: "Unable to access non-serverless model m.", type: invalid_request_error,
     code: model_not_available}}}
- {server: together, case: the endpoint is stopped, status: 400, means: no-model,
   source: "https://github.com/HeyPuter/puter/issues/3168",
   body: {error: {message: "The dedicated endpoint for m is not running.", type: invalid_request_error,
     code: dedicated_endpoint_not_running}}}

- {server: mistral, case: cached tokens, status: 200, means: answer,
   source: "https://github.com/mistralai/client-ts/issues/240",
   body: {choices: [{finish_reason: stop, message: {content: '{"positive": true}'}}], usage: {prompt_tokens: 100,
     completion_tokens: 25, total_tokens: 125, prompt_tokens_details: {cached_tokens: 64}}},
   tokens: {input: 36, cached_input: 64, output: 25}}
- {server: mistral, case: cached tokens under another name, status: 200, means: answer,
   source: "https://github.com/vercel/ai/pull/14889",
   body: {choices: [{finish_reason: stop, message: {content: '{"positive": true}'}}], usage: {prompt_tokens: 100,
     completion_tokens: 25, total_tokens: 125, num_cached_tokens: 64}},
   tokens: {input: 36, cached_input: 64, output: 25}}
- {server: mistral, case: "content is a list of chunks, with thinking first", status: 200, means: answer,
   source: "PyPI mistralai 3.14.0 client/models/thinkchunk.py",
   body: {choices: [{finish_reason: stop, message: {content: [{type: thinking, thinking: [{type: text,
     text: 'Perhaps {"positive": false}'}]}, {type: text, text: '{"positive": true}'}]}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: mistral, case: limit reached, status: 200, means: cut-off,
   source: "PyPI mistralai 3.14.0 client/models/chatcompletionchoice.py",
   body: {choices: [{finish_reason: length, message: {content: '{"posi'}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: mistral, case: the context fills during the answer, status: 200, means: too-large,
   source: "PyPI mistralai 3.14.0 client/models/chatcompletionchoice.py",
   body: {choices: [{finish_reason: model_length, message: {content: '{"posi'}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: mistral, case: the answer ends in an error, status: 200, means: passing,
   source: "PyPI mistralai 3.14.0 client/models/chatcompletionchoice.py",
   body: {choices: [{finish_reason: error, message: {content: '{"posi'}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: mistral, case: "the newer limit name is refused, and the message is an object", status: 422,
     means: limit-name, field: max_completion_tokens,
   source: "https://github.com/editor-code-assistant/eca/issues/231",
   body: {object: error, message: {detail: [{type: extra_forbidden, loc: [body, max_completion_tokens],
     msg: Extra inputs are not permitted, input: 32000}]}, type: invalid_request_error, param: null}}
- {server: mistral, case: the newer limit name is refused in a bare list, status: 422, means: limit-name,
     field: max_completion_tokens,
   source: "https://github.com/Gitlawb/openclaude/issues/739",
   body: {detail: [{type: extra_forbidden, loc: [body, max_completion_tokens], msg: Extra inputs are not permitted,
     input: 32000}]}}
- {server: mistral, case: the prompt overflows, status: 400, means: too-large,
   source: a reply quoted in the tests of the Python project model_library,
   body: {object: error, message: "Prompt contains 300000 tokens and 0 draft tokens, too large for model with 262144
     maximum context length", type: invalid_request_prompt_too_long, code: "3059"}}
- {server: mistral, case: wrong key, status: 401, means: bad-key,
   source: "https://github.com/diegosouzapw/OmniRoute/issues/7638",
   body: {detail: Unauthorized}}
- {server: mistral, case: rate limit, status: 429, means: throttled,
   source: "https://github.com/raycast/extensions/issues/31107",
   body: {object: error, message: Rate limit exceeded, type: rate_limited, code: "1300"}}
- {server: mistral, case: unknown model, status: 400, means: no-model,
   source: "https://github.com/mistralai/mistral-vibe/issues/617",
   body: {object: error, message: "Invalid model: m", type: invalid_model, code: "1500"}}

- {server: xai, case: reasoning is counted outside the completion, status: 200, means: answer,
   source: "https://github.com/Wei-Shaw/sub2api/issues/5771",
   body: {choices: [{finish_reason: stop, message: {content: '{"positive": true}', refusal: null}}],
     usage: {prompt_tokens: 10120, completion_tokens: 1499, total_tokens: 14428,
     prompt_tokens_details: {cached_tokens: 128}, completion_tokens_details: {reasoning_tokens: 2809}}},
   tokens: {input: 9992, cached_input: 128, output: 4308}}
- {server: xai, case: limit reached, status: 200, means: cut-off,
   source: "M-Lai-ai/LLM-Provider-reference Grok/no-streaming.md",
   body: {choices: [{finish_reason: length, message: {content: '{"posi', refusal: null}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: xai, case: the prompt overflows, status: 400, means: too-large,
   source: "https://github.com/cline/cline/issues/3120",
   body: {error: "This model's maximum prompt length is 131072 but the request contains 136973 tokens."}}
- {server: xai, case: a safety check flags the input, status: 403, means: refused,
   source: "https://github.com/UKGovernmentBEIS/inspect_ai/pull/2267",
   body: {code: The caller does not have permission to execute the specified operation, error: "Content violates usage
     guidelines. Team: t, API key ID: k, Model: m, Failed check: SAFETY_CHECK_TYPE_BIO"}}
- {server: xai, case: the key may not use chat, status: 403, means: stop,
   source: "https://github.com/Wei-Shaw/sub2api/pull/5359",
   body: {code: permission-denied, error: Access to the chat endpoint is denied}}
- {server: xai, case: wrong key, status: 400, means: bad-key,
   source: "https://github.com/continuedev/continue/issues/10778",
   body: {error: "Incorrect API key provided: na***ys. You can obtain an API key from https://console.x.ai."}}
- {server: xai, case: "wrong key, with escaped spaces", status: 400, means: bad-key,
   source: "https://github.com/i-am-bee/beeai-framework/issues/447",
   body: {code: Client specified an invalid argument, error: "Incorrect%20API%20key%20provided:%20ba***na."}}
- {server: xai, case: "no credit, with status 429", status: 429, means: no-money,
   source: "https://github.com/continuedev/continue/issues/10373",
   body: {error: "Your team t has either used all available credits or reached its monthly spending limit."}}
- {server: xai, case: "no credit, with status 403", status: 403, means: no-money,
   source: "https://github.com/warpdotdev/warp/issues/14867",
   body: {error: "Your team t has either used all available credits or reached its monthly spending limit."}}
- {server: xai, case: unknown model, status: 404, means: no-model,
   source: "https://github.com/yihong0618/bilingual_book_maker/issues/464",
   body: {code: Some requested entity was not found, error: "The model m does not exist or your team t does not have
     access to it. Please ensure you're using the correct API key."}}

- {server: deepseek, case: cache hits and reasoning, status: 200, means: answer,
   source: "opensolon/solon solon-projects/solon-ai/solon-ai/src/test/java/features/ai/DeepSeek.md",
   body: {choices: [{finish_reason: stop, message: {content: '{"positive": true}',
     reasoning_content: 'Perhaps {"positive": false}'}}], usage: {prompt_tokens: 100, completion_tokens: 25,
     total_tokens: 125, prompt_cache_hit_tokens: 64, prompt_cache_miss_tokens: 36,
     prompt_tokens_details: {cached_tokens: 64}, completion_tokens_details: {reasoning_tokens: 18}}},
   tokens: {input: 36, cached_input: 64, output: 25}}
- {server: deepseek, case: blank lines keep the connection open, status: 200, means: answer,
   source: "https://api-docs.deepseek.com/quick_start/rate_limit",
   body: "\n\n\n{\"choices\": [{\"finish_reason\": \"stop\", \"message\": {\"content\": \"{\\\"positive\\\": true}\"}}],
     \"usage\": {\"prompt_tokens\": 10, \"completion_tokens\": 25, \"total_tokens\": 35}}",
   tokens: {input: 10, output: 25}}
- {server: deepseek, case: reasoning uses up the limit, status: 200, means: cut-off,
   source: "https://github.com/deepseek-ai/DeepSeek-V3/issues/1610",
   body: {choices: [{finish_reason: length, message: {content: "", reasoning_content: 'Perhaps {"positive": false}'}}],
     usage: {prompt_tokens: 10, completion_tokens: 25, total_tokens: 35,
     completion_tokens_details: {reasoning_tokens: 25}}},
   tokens: {input: 10, output: 25}}
- {server: deepseek, case: the server runs short of resources, status: 200, means: passing,
   source: "vercel/ai packages/deepseek/src/chat/map-deepseek-finish-reason.ts",
   body: {choices: [{finish_reason: insufficient_system_resource, message: {content: '{"posi'}}],
     usage: {prompt_tokens: 10, completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: deepseek, case: the answer is filtered, status: 200, means: refused,
   source: "vercel/ai packages/deepseek/src/chat/map-deepseek-finish-reason.ts",
   body: {choices: [{finish_reason: content_filter, message: {content: ""}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: deepseek, case: schemas are refused, status: 400, means: no-schema,
   source: "https://github.com/llm-exe/llm-exe/issues/662",
   body: {error: {message: This response_format type is unavailable now, type: invalid_request_error,
     code: invalid_request_error}}}
- {server: deepseek, case: schemas are refused in plain text, status: 422, means: no-schema,
   source: "https://github.com/browser-use/browser-use/pull/215, https://github.com/dzhng/deep-research/issues/22",
   body: "Failed to deserialize the JSON body into the target type: response_format: response_format.type `json_schema`
     is unavailable now at line 1 column 12440"}
- {server: deepseek, case: JSON mode without the word in the prompt, status: 400, means: stop,
   source: "https://github.com/browserbase/stagehand/issues/1204",
   body: {error: {message: "Prompt must contain the word 'json' in some form to use 'response_format' of type
     'json_object'", type: invalid_request_error, code: invalid_request_error}}}
- {server: deepseek, case: limit above the maximum, status: 400, means: limit-too-high,
   source: "https://github.com/Gitlawb/openclaude/issues/35",
   body: {error: {message: "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
     type: invalid_request_error, code: invalid_request_error}}}
- {server: deepseek, case: prompt and limit overflow together, status: 400, means: limit-too-high,
   source: "https://github.com/evalstate/fast-agent/issues/621",
   body: {error: {message: "This model's maximum context length is 131072 tokens. However, you requested 131134 tokens
     (122942 in the messages, 8192 in the completion).", type: invalid_request_error, code: invalid_request_error}}}
- {server: deepseek, case: the prompt alone overflows, status: 400, means: too-large,
   source: "https://github.com/NoFxAiOS/nofx/issues/1278",
   body: {error: {message: "This model's maximum context length is 131072 tokens. However, you requested 141980 tokens
     (133980 in the messages, 8000 in the completion).", type: invalid_request_error, code: invalid_request_error}}}
- {server: deepseek, case: moderation flags the input, status: 400, means: refused,
   source: "https://github.com/666ghj/BettaFish/issues/108",
   body: {error: {message: Content Exists Risk, type: invalid_request_error, code: invalid_request_error}}}
- {server: deepseek, case: wrong key, status: 401, means: bad-key,
   source: "https://github.com/continuedev/continue/issues/11820",
   body: {error: {message: "Authentication Fails, Your api key: ****fcc2 is invalid"}}}
- {server: deepseek, case: no credit, status: 402, means: no-money,
   source: "https://github.com/danilofalcao/jarvis/issues/62",
   body: {error: {message: Insufficient Balance, type: unknown_error, code: invalid_request_error}}}
- {server: deepseek, case: unknown model, status: 400, means: no-model,
   source: "https://github.com/ConardLi/easy-dataset/issues/9",
   body: {error: {message: Model Not Exist, type: invalid_request_error, code: invalid_request_error}}}

- {server: azure, case: filter results beside the answer, status: 200, means: answer,
   source: "openai/openai-cookbook examples/azure/chat_cell23.py",
   body: {choices: [{finish_reason: stop, content_filter_results: {hate: {filtered: false, severity: safe}},
     message: {content: '{"positive": true}'}}], usage: {prompt_tokens: 10, completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: azure, case: the answer is filtered, status: 200, means: refused,
   source: "PyPI openai 3.76.1 types/chat/chat_completion.py",
   body: {choices: [{finish_reason: content_filter, message: {content: null}}], usage: {prompt_tokens: 10,
     completion_tokens: 25, total_tokens: 35}},
   tokens: {input: 10, output: 25}}
- {server: azure, case: the prompt is filtered, status: 400, means: refused,
   source: "https://github.com/vibrantlabsai/ragas/issues/649",
   body: {error: {message: "The response was filtered due to the prompt triggering Azure OpenAI's content management
     policy.", type: null, param: prompt, code: content_filter, status: 400,
     innererror: {code: ResponsibleAIPolicyViolation}}}}
- {server: azure, case: "both limit names at once, in OpenAI's words", status: 400, means: limit-name,
     field: max_tokens,
   source: "https://github.com/langchain-ai/langgraph/issues/5943, https://github.com/BerriAI/litellm/pull/34214",
   body: {error: {message: "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported.",
     type: invalid_request_error, param: max_tokens, code: invalid_parameter_combination}}}
- {server: azure, case: a reasoning model refuses the older limit name, status: 400, means: limit-name,
     field: max_tokens,
   source: "https://github.com/owndev/Open-WebUI-Functions/issues/136",
   body: {error: {message: "Unsupported parameter: 'max_tokens' is not supported with this model. Use
     'max_completion_tokens' instead.", type: invalid_request_error, param: max_tokens, code: unsupported_parameter}}}
- {server: azure, case: an old API version refuses the newer limit name, status: 400, means: limit-name,
     field: max_completion_tokens,
   source: "https://github.com/openai/openai-python/issues/1724",
   body: {error: {message: "Unrecognized request argument supplied: max_completion_tokens", type: invalid_request_error,
     param: null}}}
- {server: azure, case: an old API version refuses schemas, status: 400, means: no-schema,
   source: "https://github.com/langgenius/dify/issues/8994",
   body: {error: {message: response_format value as json_schema is enabled only for api versions 2024-08-01-preview and
     later, code: BadRequest}}}
- {server: azure, case: limit above the maximum, status: 400, means: limit-too-high,
   source: "https://github.com/charmbracelet/catwalk/issues/41",
   body: {error: {message: "max_tokens is too large: 20000. This model supports at most 16384 completion tokens, whereas
     you provided 20000.", type: invalid_request_error, param: max_tokens, code: invalid_value}}}
- {server: azure, case: prompt and limit overflow together, status: 400, means: limit-too-high,
   source: "https://github.com/Azure/azure-sdk-for-net/issues/41892",
   body: {error: {message: "This model's maximum context length is 32768 tokens. However, you requested 35969 tokens
     (9969 in the messages, 26000 in the completion).", type: invalid_request_error, param: messages,
     code: context_length_exceeded}}}
- {server: azure, case: wrong key, status: 401, means: bad-key,
   source: "https://github.com/openai/codex/issues/1354",
   body: {error: {message: "Access denied due to invalid subscription key or wrong API endpoint."}}}
- {server: azure, case: rate limit, status: 429, means: throttled,
   source: "https://github.com/vanderschaarlab/climb/issues/1",
   body: {error: {message: "Requests to the ChatCompletions_Create Operation under Azure OpenAI API version
     2024-08-01-preview have exceeded token rate limit of your current OpenAI S0 pricing tier.", code: "429"}}}
- {server: azure, case: unknown deployment, status: 404, means: no-model,
   source: "https://github.com/rashadphz/farfalle/issues/79",
   body: {error: {message: "The API deployment for this resource does not exist.", code: DeploymentNotFound}}}
