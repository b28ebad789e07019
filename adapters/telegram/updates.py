"""The fields of the Bot API's objects that Mullbot reads."""

from msgspec import Struct, field


class User(Struct):
    id: int
    is_bot: bool = False
    first_name: str = ""
    last_name: str = ""
    username: str = ""
    can_read_all_group_messages: bool = False


class Chat(Struct):
    id: int
    type: str = ""
    title: str = ""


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


class Message(Struct):
    message_id: int = 0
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


class Press(Struct):
    id: str
    author: User = field(name="from")
    message: Message | None = None
    data: str = ""


class Update(Struct):
    message: Message | None = None
    callback_query: Press | None = None
