from holdgate import Call, Executor, ToolFailedError

executor = Executor("mailer")


@executor.tool("email.send")
def send(to: list[str], subject: str, body: str, call: Call) -> dict[str, str]:
    if len(body) > 10_000:
        raise ToolFailedError("too long for the mail service")
    print(f"{call.principal} to {', '.join(to)}: {subject}", flush=True)
    return {"message_id": call.idempotency_key}


executor.run()
