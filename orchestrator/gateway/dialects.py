"""What each API's requests may hold. Whatever is not listed is denied, so a provider's new feature is too."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    name: str
    api: str
    path: str  # below /v1
    output_fields: tuple[str, ...]
    fields: frozenset[str]  # at the top of the body
    types: frozenset[str]  # every `type`, at any depth


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SHARED = "model stream temperature top_p tools tool_choice metadata service_tier"
OPENAI = f"""{SHARED} store user safety_identifier parallel_tool_calls stream_options top_logprobs reasoning
    prompt_cache_key prompt_cache_retention prompt_cache_options"""
FORMATS = "text json_schema json_object grammar"

MESSAGES = Dialect(
    "messages",
    "anthropic",
    "/messages",
    ("max_tokens",),
    words(
        f"{SHARED} messages system stop_sequences top_k thinking output_config context_management cache_control speed"
    ),
    words("""text image document base64 content tool_use tool_result thinking redacted_thinking ephemeral json_schema
        custom direct tool_reference bash_20250124 text_editor_20250728 auto any tool none enabled disabled adaptive
        between_tools clear_thinking_20251015 clear_tool_uses_20250919 all thinking_turns tool_uses input_tokens
        tokens"""),
)
RESPONSES = Dialect(
    "responses",
    "openai",
    "/responses",
    ("max_output_tokens",),
    words(f"{OPENAI} input instructions include text truncation client_metadata background"),
    words(f"""{FORMATS} message input_text output_text refusal input_image input_file reasoning summary_text
        reasoning_text compaction function function_call function_call_output custom custom_tool_call
        custom_tool_call_output namespace additional_tools allowed_tools tool_search tool_search_call
        tool_search_output apply_patch apply_patch_call apply_patch_call_output create_file update_file delete_file
        direct"""),
)
CHAT = Dialect(
    "chat",
    "openai",
    "/chat/completions",
    ("max_tokens", "max_completion_tokens"),
    words(f"""{OPENAI} messages n stop seed logprobs logit_bias frequency_penalty presence_penalty response_format
        reasoning_effort verbosity functions function_call top_k min_p repetition_penalty chat_template_kwargs"""),
    words(f"""{FORMATS} refusal image_url file function custom allowed_tools ephemeral reasoning.text
        reasoning.summary reasoning.encrypted thinking redacted_thinking"""),
)
DIALECTS = (MESSAGES, RESPONSES, CHAT)

# Fields that change the price or outlast the request, with the only values that do neither.
HARMLESS = {
    "service_tier": ("auto", "default", "standard_only"),
    "speed": ("standard",),
    "background": (False,),
    "n": (1,),
}
# At any depth: keys that hold the agent's own data, and keys that name something outside the request.
DATA = words("""parameters input_schema output_schema schema input_examples input arguments parsed parsed_arguments
    metadata client_metadata""")
OUTSIDE = words("""file_id file_ids file_url server_url container audio video_url audio_url input_audio experimental
    comparison_response_id""")
IMAGES, DOCUMENTS = words("image input_image image_url"), words("document input_file file tool_reference")
# Request headers that are passed on.
HEADERS = words(
    "anthropic-version anthropic-beta user-agent x-codex-beta-features x-openai-internal-codex-responses-lite"
)
