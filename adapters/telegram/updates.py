"""The fields of the Bot API's objects that Mullbot reads."""

from msgspec import Struct, field


class User(Struct):
    id: int
    is_bot: bool = False
    first_name: str = ""
    last_name: str = ""
    username: str = ""
    language_code: str = ""
    can_read_all_group_messages: bool = False


class Chat(Struct):
    id: int
    type: str = ""
    title: str = ""
    first_name: str = ""
    is_forum: bool = False


class Entity(Struct, omit_defaults=True):
    type: str
    offset: int  # in UTF-16 units, as is the length
    length: int
    url: str = ""
    language: str = ""
    user: User | None = None


class Quote(Struct):
    text: str = ""
    entities: tuple[Entity, ...] = ()


class File(Struct):
    """Also a document, a voice note, an audio file or one size of a photo."""

    file_id: str = ""
    file_name: str = ""
    mime_type: str = ""
    file_size: int = 0
    file_path: str = ""
    width: int = 0
    height: int = 0


class Message(Struct):
    message_id: int = 0
    date: int = 0
    chat: Chat | None = None
    author: User | None = field(name="from", default=None)
    sender_chat: Chat | None = None
    message_thread_id: int = 0
    is_topic_message: bool = False
    text: str = ""
    entities: tuple[Entity, ...] = ()
    caption: str = ""
    caption_entities: tuple[Entity, ...] = ()
    reply_to_message: "Message | None" = None
    quote: Quote | None = None  # the passage that the sender picked from the message replied to
    forward_origin: object = None
    is_automatic_forward: bool = False
    via_bot: object = None
    forum_topic_created: object = None
    migrate_to_chat_id: int = 0
    migrate_from_chat_id: int = 0
    media_group_id: str = ""
    photo: tuple[File, ...] = ()
    document: File | None = None
    voice: File | None = None
    audio: File | None = None
    animation: object = None


class Press(Struct):
    id: str
    author: User = field(name="from")
    message: Message | None = None
    data: str = ""


class StoppedDraft(Struct):
    chat: Chat
    message_thread_id: int = 0


class Update(Struct):
    update_id: int
    message: Message | None = None
    edited_message: Message | None = None
    callback_query: Press | None = None
    stopped_message_generation: StoppedDraft | None = None


# A server that is too old for one of these ignores its name.
KINDS = ("message", "edited_message", "callback_query", "stopped_message_generation")
