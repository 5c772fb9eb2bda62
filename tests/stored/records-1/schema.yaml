properties: {is_red: {type: boolean}, confidence: {type: number}}
